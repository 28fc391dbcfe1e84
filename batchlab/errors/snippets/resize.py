"""Give every photo the same channels, height and width."""

import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.transforms import v2

transform = v2.Compose(
    [
        v2.Resize((224, 224)),  # two numbers. Any mask or boxes must be resized too.
        v2.ToImage(),
        v2.ToDtype(torch.float32, scale=True),
    ]
)

# In your dataset, this is transform(Image.open(path).convert("RGB")).
images = [Image.new("RGB", (500, 375)), Image.new("L", (300, 400))]
dataset = [transform(image.convert("RGB")) for image in images]

batch = next(iter(DataLoader(dataset, batch_size=2)))
print(batch.shape)
