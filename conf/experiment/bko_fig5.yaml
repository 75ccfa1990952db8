# @package _global_
# Early stopping removes the overfitting peak
defaults:
  - override /teacher: tanh
  - override /student: linear
  - override /trainer: early_stopping

teacher:
  gain: 5.0
n: 100
runs: 60
alphas: [0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 1, 1.15, 1.3, 1.5, 1.75, 2, 2.5, 3]
figure:
  title: "Bös, Kinzel & Opper, figure 5: learning with a finite error"
  y_range: [0, 1.2]
  from_paper: Gain 5, ε = 0, 0.0001, 0.01 and 0.1, and the finite-temperature curve (dashed).
  our_choice: ε = 0.001, the loads, the simulated gradient descent and its exact curve (solid).
curves:
  - label: ε = ${trainer.epsilon}
    overrides: [trainer.epsilon=0]
  - label: ε = ${trainer.epsilon}
    overrides: [trainer.epsilon=0.0001]
  - label: ε = ${trainer.epsilon}
    overrides: [trainer.epsilon=0.001]
  - label: ε = ${trainer.epsilon}
    overrides: [trainer.epsilon=0.01]
  - label: ε = ${trainer.epsilon}
    overrides: [trainer.epsilon=0.1]
