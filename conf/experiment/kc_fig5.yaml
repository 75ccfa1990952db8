# @package _global_
# Selected examples make the error fall exponentially
defaults:
  - override /teacher: sign
  - override /student: sign
  - override /trainer: online
  - override /selection: orthogonal

runs: 30
alphas: [0.5, 1, 2, 3, 4, 6, 8, 10, 12, 14, 16, 18, 20]
figure:
  title: "Kinouchi & Caticha, figure 5: selection of examples"
  log_y: true
  from_paper: N = 149 and 249, 30 runs, the scheduled weight, and Kinzel and Ruján's curve.
  our_choice: The loads, how the ±1 queries are built, and simulating the constant weight too.
curves:
  - label: "optimal weight, N = ${n}"
    overrides: [n=149, rule.overlap=schedule]
  - label: "optimal weight, N = ${n}"
    overrides: [n=249, rule.overlap=schedule]
  - label: "constant weight, N = ${n}"
    overrides: [n=149, rule=hebb]
