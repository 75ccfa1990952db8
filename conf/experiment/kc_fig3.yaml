# @package _global_
# The iterated rule and message passing against the Bayes curve
defaults:
  - override /teacher: sign
  - override /student: sign
  - override /trainer: iterated

n: 149
runs: 20
alphas: [0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10]
figure:
  title: "Kinouchi & Caticha, figure 3: the iterated rule and the Bayes curve"
  y: [overlap]
  complement: true
  log_y: true
  from_paper: N = 149, 20 runs, 50 sweeps, and the Bayes overlap in the weight.
  our_choice: The loads, and message passing on the same examples.
curves:
  - label: iterated rule
    overrides: [trainer=iterated]
  - label: message passing
    overrides: [trainer=message_passing]
