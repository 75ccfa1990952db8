# @package _global_
# Early stopping and ridge, each at its best, for a noisy teacher
defaults:
  - override /teacher: tanh
  - override /student: linear

teacher:
  gain: 2.0
  output_noise: 0.5
n: 100
runs: 100
alphas: 0.25..3/12
figure:
  title: Early stopping against ridge, each at its best, for a noisy teacher
  our_choice: Everything; this figure is in neither paper.
curves:
  - label: ridge, best penalty
    overrides: [trainer=ridge, trainer.penalty=optimal]
  - label: early stopping, best ε
    overrides: [trainer=early_stopping, trainer.epsilon=optimal]
