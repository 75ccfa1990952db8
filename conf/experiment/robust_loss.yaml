# @package _global_
# With one label in ten flipped, robust losses find a linear teacher, and the square does not
defaults:
  - override /teacher: linear
  - override /student: linear
  - override /trainer: empirical_risk

teacher:
  flip: 0.1
  output_noise: 0.1
runs: 100
alphas: [1.5, 2, 2.5, 3, 4, 5, 6, 8]
figure:
  title: Robust losses against the square, with one label in ten flipped
  log_y: true
  our_choice: Everything; this figure is in neither paper.
curves:
  - label: squared
    overrides: [loss=squared]
  - label: Huber, δ = 0.3
    overrides: [loss=huber, loss.delta=0.3]
  - label: absolute
    overrides: [loss=absolute]
