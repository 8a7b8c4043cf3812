# Distribution difference regularisation with the Wasserstein distance.
method:
  alignment: {distance: wasserstein}
# Its critic's slope stays near 1 however alike the splits are, so a beta that suits `js` stops learning.
space:
  method.alignment.beta: {low: 0.05, high: 1, log: true}
  method.alignment.critic_ratio: [1, 2, 4, 8]
