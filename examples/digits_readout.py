"""A readout on random features of real images: the peak at α = 1, and early stopping removing it.

The data are the Optical Recognition of Handwritten Digits by E. Alpaydin and C. Kaynak (UCI Machine
Learning Repository), as bundled with scikit-learn.
"""

import torch
from matplotlib import pyplot
from sklearn.datasets import load_digits
from torch import Tensor, nn

from perceptron_torch import Readout
from perceptron_torch.metrics import learning_error
from perceptron_torch.trainers import Pseudoinverse
from perceptron_torch.training import StoppingCriterion

N, EPSILON = 200, 0.01
ALPHAS = [0.25, 0.5, 0.75, 0.9, 1, 1.1, 1.25, 1.5, 2, 3, 4]

generator = torch.Generator().manual_seed(0)
images, digits = map(torch.tensor, load_digits(return_X_y=True))
order = torch.randperm(len(images), generator=generator)
images, digits = (images[order] - images.mean(0)) / images.std(), digits[order]
frozen = Readout(64, N, nn.Tanh(), generator=generator, dtype=torch.float64).requires_grad_(False)
features, targets = frozen(images), nn.functional.one_hot(digits).double()
test = slice(round(ALPHAS[-1] * N), None)


def exact_fit(inputs: Tensor, labels: Tensor) -> Readout:
    readout = Readout(N, 10, bias=True, dtype=torch.float64)
    Pseudoinverse().fit(readout, inputs, labels)
    return readout


def stopped_early(inputs: Tensor, labels: Tensor) -> Readout:
    readout = Readout(N, 10, bias=True, dtype=torch.float64)
    nn.init.zeros_(readout.weight)
    optimizer = torch.optim.SGD(readout.parameters(), lr=10)
    stop = StoppingCriterion.for_linear(EPSILON, inputs, labels, bias=True)
    while not stop(error := learning_error(readout, inputs, labels)):
        optimizer.zero_grad()
        error.backward()
        optimizer.step()
    return readout


figure, ax = pyplot.subplots(layout="constrained")
for name, train in {"pseudoinverse": exact_fit, f"stopped at ε = {EPSILON}": stopped_early}.items():
    readouts = [train(features[: round(a * N)], targets[: round(a * N)]) for a in ALPHAS]
    wrong = [(r(features[test]).argmax(1) != digits[test]).double().mean().item() for r in readouts]
    print(f"{name}, wrong at α = 0.5, 1 and 4: {wrong[1]:.3f} {wrong[4]:.3f} {wrong[-1]:.3f}")
    ax.plot(ALPHAS, wrong, "o-", label=name)
ax.set(xlabel="load α = P/N", ylabel="share of test digits misread", ylim=(0, None))
ax.legend()
figure.savefig("digits_readout.png", dpi=150)
