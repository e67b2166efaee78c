from harness.inside import job, toy

model = toy.model()
toy.step(model, [toy.features(0)], [toy.target(0)])
job.report(toy.weights(model), expected=toy.expected_weights(1, 1))
