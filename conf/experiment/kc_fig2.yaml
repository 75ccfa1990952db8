# @package _global_
# One pass of the expected-stability rule against Hebb's
defaults:
  - override /teacher: sign
  - override /student: sign
  - override /trainer: online

n: 199
runs: 200
alphas: [0.1, 0.25, 0.5, 1, 1.5, 2, 3, 4, 5, 6, 7, 8, 9, 10]
figure:
  title: "Kinouchi & Caticha, figure 2: one pass over the examples"
  complement: true
  from_paper: N = 199, 200 runs, the overlap from the schedule, and Hebb's curve.
  our_choice: The loads, and simulating Hebb's rule too.
curves:
  - label: expected stability
    overrides: [rule=expected_stability, rule.overlap=schedule]
  - label: Hebb
    overrides: [rule=hebb]
