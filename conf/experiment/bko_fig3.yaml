# @package _global_
# Restricted learning of a piecewise linear teacher
defaults:
  - override /teacher: piecewise_linear
  - override /student: piecewise_linear
  - override /trainer: restricted

n: 200
runs: 40
figure:
  title: "Bös, Kinzel & Opper, figure 3: restricted learning of a piecewise linear teacher"
  x: effective_load
  y_range: [-0.03, 0.95]
  from_paper: The activations and the boundary x₀ = 1/gain.
  our_choice: The gains, the loads, N, the number of runs, and the effective load as the axis.
curves:
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=0.5, alphas=0.105..1.47/14]
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=1, alphas=0.146..2.05/14]
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=2, alphas=0.261..3.66/14]
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=5, alphas=0.631..8.83/14]
