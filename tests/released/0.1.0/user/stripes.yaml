name: stripes
family: vision
data:
  images: stripes.npz
params: {latent: 4}
protocols:
  standard:
    seeds: 1
    encoder: {width: 4, epochs: 1}
readout: {hidden: 16, epochs: 3}
