"""A small network's features of real images, taken to a learning curve with its theory.

The network learns the digits 0 to 4. How many labels does a linear probe on its frozen features
then need to tell even from odd among the digits 5 to 9, and would the pixels do as well?

The data are the Optical Recognition of Handwritten Digits by E. Alpaydin and C. Kaynak (UCI Machine
Learning Repository), as bundled with scikit-learn.
"""

import torch
from sklearn.datasets import load_digits
from torch import nn

from experiments import plot
from perceptron_torch import data_curve
from perceptron_torch.trainers import Ridge

torch.manual_seed(0)
images, digits = map(torch.tensor, load_digits(return_X_y=True))
images, is_known = images.float() / 16, digits < 5

body = nn.Sequential(nn.Linear(64, 48), nn.Tanh())
network = nn.Sequential(body, nn.Linear(48, 5))
optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
for _ in range(100):
    optimizer.zero_grad()
    nn.functional.cross_entropy(network(images[is_known]), digits[is_known]).backward()
    optimizer.step()

new_images, is_odd = images[~is_known], digits[~is_known] % 2 == 1
tables = {"network's features": body(new_images).detach(), "pixels": new_images}
curves = {
    name: data_curve(
        table, is_odd, Ridge(0.1), sizes=[40, 80, 160, 320], standardize=False, runs=200
    )
    for name, table in tables.items()
}
for name, curve in curves.items():
    last = [row for row in curve.rows() if row["metric"] == "test_error"][-1]
    print(f"{name}: simulated {last['mean']:.4f}, predicted {last['theory']:.4f}")
plot(curves, "test_error").figure.savefig("network_features.png", dpi=150)  # type: ignore[union-attr]
