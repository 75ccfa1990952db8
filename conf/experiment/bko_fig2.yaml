# @package _global_
# A tanh student learns a tanh teacher; at high gain the error first rises
defaults:
  - override /teacher: tanh
  - override /student: tanh
  - override /trainer: pseudoinverse

n: 200
runs: 40
alphas: [0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2]
figure:
  title: "Bös, Kinzel & Opper, figure 2: a tanh student learns a tanh teacher"
  from_paper: The activations and the pseudoinverse.
  our_choice: The gains, the loads, N and the number of runs.
curves:
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=0.5]
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=1]
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=2]
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=5]
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=10]
