# @package _global_
# How much an example counts under four online rules
defaults:
  - override /teacher: sign
  - override /student: sign
  - override /trainer: online

n: 199
runs: 200
alphas: 2
figure:
  title: "Kinouchi & Caticha, figure 1: the weight of an example"
  x: stability
  y: [weight]
  from_paper: The four rules, at one fixed load.
  our_choice: The load, the rates and the margin. Each weight is divided by the student's norm.
curves:
  - label: expected stability
    overrides: [rule=expected_stability]
  - label: perceptron
    overrides: [rule=perceptron]
  - label: adaline
    overrides: [rule=adaline]
  - label: relaxation
    overrides: [rule=relaxation]
