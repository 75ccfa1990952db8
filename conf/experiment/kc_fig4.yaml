# @package _global_
# How the iterated rule converges, sweep by sweep
defaults:
  - override /teacher: sign
  - override /student: sign
  - override /trainer: iterated

trainer:
  sweeps: 20
n: 149
runs: 100
alphas: [0.6, 2.5, 10]
figure:
  title: "Kinouchi & Caticha, figure 4: convergence of the iterated rule"
  x: sweep
  y: [classification_error, misclassified]
  change: true
  log_x: true
  log_y: true
  from_paper: The three loads.
  our_choice: N as in figure 3, the number of runs and of sweeps, and the logarithmic axes.
