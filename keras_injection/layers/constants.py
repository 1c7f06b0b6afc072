"""Constants of the layers that other engines need. Importing this module does not import Keras."""

LAYER_NORM_EPSILON = 1e-5
