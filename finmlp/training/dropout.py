"""Dropout's mask for the engine. Under XLA on a CPU, Keras's random numbers cost many times the rest of a step."""

from typing import Any

from finmlp.models.backend import tf

_GOLDEN = 0x9E3779B9


def drop(values: Any, rate: Any, key: Any) -> Any:
    """Zero a share `rate` of `values` and scale up the rest. Each uint32 `key` gives another mask."""
    counter = tf.cast(tf.reshape(tf.range(values.shape.num_elements()), values.shape), tf.uint32)
    kept = mix(counter * _GOLDEN + mix(key)) >= tf.cast(rate * 2.0**32, tf.uint32)
    return values * tf.where(kept, 1 / (1 - rate), 0.0)


def mix(bits: Any) -> Any:
    """Scramble uint32s, with the constants of MurmurHash3's last step."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = (bits ^ tf.bitwise.right_shift(bits, shift)) * factor
    return bits
