# @package _global_
# On a power-law spectrum, the error falls as a power of the number of examples
defaults:
  - override /teacher: linear
  - override /student: linear
  - override /inputs: power_law
  - override /trainer: pseudoinverse

inputs:
  exponent: 1.5
n: 1000
runs: 50
alphas: 0.02..0.3/8/log
figure:
  title: "A scaling law: without noise, the error falls about as P^(1 − b)"
  log_x: true
  log_y: true
  our_choice: Everything; this figure is in neither paper.
curves:
  - label: b = ${inputs.teacher_exponent}
    overrides: [inputs.teacher_exponent=1.5]
  - label: b = ${inputs.teacher_exponent}
    overrides: [inputs.teacher_exponent=2]
  - label: b = ${inputs.teacher_exponent}
    overrides: [inputs.teacher_exponent=3]
