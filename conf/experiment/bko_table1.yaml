# @package _global_
# The best gain and threshold for restricted learning of a tanh teacher
defaults:
  - override /teacher: tanh
  - override /student: piecewise_linear
  - override /trainer: restricted

n: 100
runs: 10
figure:
  title: "Bös, Kinzel & Opper, Table I: the student's gain settles at the optimal one"
  x: effective_load
  y: [effective_gain]
  log_y: true
  y_range: [0.2, 10000]
  from_paper: The six teacher gains. The paper gives the table alone.
  our_choice: The simulation that approaches the table's gains.
curves:
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=0.5, alphas=1.53..3.06/4]
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=1, alphas=1.9..3.8/4]
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=2, alphas=3.12..6.25/4]
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=5, alphas=7.32..14.6/4]
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=10, alphas=14.5..29/4]
  - label: teacher gain ${teacher.gain}
    overrides: [teacher.gain=100, alphas=145..289/4]
