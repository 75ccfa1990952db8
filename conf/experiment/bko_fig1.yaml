# @package _global_
# A linear student overfits a tanh teacher
defaults:
  - override /teacher: tanh
  - override /student: linear
  - override /trainer: pseudoinverse

n: 100
runs: 200
alphas: 0.1..3/30
figure:
  title: "Bös, Kinzel & Opper, figure 1: a linear student learns a tanh teacher"
  y_range: [0, 1]
  from_paper: The activations, the pseudoinverse and N = 100.
  our_choice: The gains, the loads and the number of runs.
curves:
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=0.5]
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=1]
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=2]
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=5]
