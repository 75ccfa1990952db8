# @package _global_
# Logistic regression, the SVM, ridge and maximal stability beside Bayes, for a sign teacher
defaults:
  - override /teacher: sign
  - override /student: sign
  - override /trainer: empirical_risk

runs: 100
alphas: [0.5, 1, 1.5, 2, 3, 4, 6, 8, 10]
figure:
  title: Four classifiers beside the Bayes curve, each loss at its best penalty
  log_x: true
  log_y: true
  our_choice: Everything; this figure is in neither paper.
curves:
  - label: logistic
    overrides: [loss=logistic, trainer.penalty=optimal]
  - label: hinge
    overrides: [loss=hinge, trainer.penalty=optimal]
  - label: ridge
    overrides: [loss=squared, trainer.penalty=optimal]
  - label: maximal stability
    overrides: [trainer=maximal_stability]
