import struct
import sys

from harness.inside import job, toy

kind = "e" if "--half" in sys.argv else "d"
weights = [0.0] * toy.FEATURES
for index in [0, 1, 2, 3] * 2:
    step = 2 * toy.LEARNING_RATE * toy.error(weights, index)
    weights = [w - step * x for w, x in zip(weights, toy.features(index))]
    weights = [struct.unpack(kind, struct.pack(kind, w))[0] for w in weights]
job.report(weights, expected=toy.expected_weights(4, global_batch=1, epochs=2), tolerance=1e-9)
