# @package _global_
# With 100 examples, the error of random features peaks at width 100, and then falls again
defaults:
  - override /teacher: tanh
  - override /student: linear
  - override /inputs: random_features

teacher:
  gain: 2.0
runs: 100
figure:
  title: Double descent against the width of random features, from 100 examples
  x: width
  log_x: true
  our_choice: Everything; this figure is in neither paper.
curves:
  - {label: pseudoinverse, overrides: [n=20, alphas=5]}
  - {label: pseudoinverse, overrides: [n=40, alphas=2.5]}
  - {label: pseudoinverse, overrides: [n=50, alphas=2]}
  - {label: pseudoinverse, overrides: [n=80, alphas=1.25]}
  - {label: pseudoinverse, overrides: [n=100, alphas=1]}
  - {label: pseudoinverse, overrides: [n=125, alphas=0.8]}
  - {label: pseudoinverse, overrides: [n=160, alphas=0.625]}
  - {label: pseudoinverse, overrides: [n=250, alphas=0.4]}
  - {label: pseudoinverse, overrides: [n=400, alphas=0.25]}
  - {label: best ridge, overrides: [n=20, alphas=5, trainer=ridge, trainer.penalty=optimal]}
  - {label: best ridge, overrides: [n=40, alphas=2.5, trainer=ridge, trainer.penalty=optimal]}
  - {label: best ridge, overrides: [n=50, alphas=2, trainer=ridge, trainer.penalty=optimal]}
  - {label: best ridge, overrides: [n=80, alphas=1.25, trainer=ridge, trainer.penalty=optimal]}
  - {label: best ridge, overrides: [n=100, alphas=1, trainer=ridge, trainer.penalty=optimal]}
  - {label: best ridge, overrides: [n=125, alphas=0.8, trainer=ridge, trainer.penalty=optimal]}
  - {label: best ridge, overrides: [n=160, alphas=0.625, trainer=ridge, trainer.penalty=optimal]}
  - {label: best ridge, overrides: [n=250, alphas=0.4, trainer=ridge, trainer.penalty=optimal]}
  - {label: best ridge, overrides: [n=400, alphas=0.25, trainer=ridge, trainer.penalty=optimal]}
