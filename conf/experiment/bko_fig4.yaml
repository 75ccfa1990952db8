# @package _global_
# Restricted learning of a tanh teacher
defaults:
  - override /teacher: tanh
  - override /student: piecewise_linear
  - override /trainer: restricted

n: 200
runs: 40
figure:
  title: "Bös, Kinzel & Opper, figure 4: restricted learning of a tanh teacher"
  x: effective_load
  log_y: true
  y_range: [0.0005, 2]
  from_paper: The activations and the thresholds of Table I. The paper shows theory alone.
  our_choice: The gains, the loads, the simulation, and the effective load as the axis.
curves:
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=0.5, alphas=0.127..2.04/16]
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=1, alphas=0.158..2.53/16]
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=2, alphas=0.26..4.16/16]
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=5, alphas=0.61..9.76/16]
