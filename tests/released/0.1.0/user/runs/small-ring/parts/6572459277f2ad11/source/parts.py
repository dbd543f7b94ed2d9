from dataclasses import dataclass

from consolibench.episodic import (
    Adam,
    Context,
    EpisodicMemory,
    EpisodicMethod,
    GRUCell,
    Inference,
    Linear,
    Setting,
    Streams,
    TaskLayer,
)


@dataclass
class Parts(EpisodicMethod):
    """Uses every documented part of the episodic contract."""

    world = "ring"

    def setup(self, setting: Setting):
        assert isinstance(setting.random, Streams)
        self.error = setting.error
        self.first = Linear(random=setting.random, inputs=setting.inputs, outputs=4)
        self.cell = GRUCell(random=setting.random, inputs=4, hidden=4)
        self.output = TaskLayer(setting=setting, units=4)
        self.optimiser = Adam(weights=self.weights(), lr=1e-2)
        self.inference = Inference(lr=0.1, tolerance=0.01, window=2, max_steps=3)
        self.memory = EpisodicMemory()
        self.code = setting.random.uniform(4)

    def begin(self, context: Context):
        self.until_support = context.support

    def hidden(self, x):
        return self.cell(self.first(x))[:, None]

    def predict(self, x):
        return self.output(self.hidden(x), self.code)[:, 0].detach()

    def observe(self, x, y):
        self.until_support -= 1
        if self.until_support:
            return
        keys, hidden, targets = (x * y)[:, None], self.hidden(x), y[:, None]
        start = self.memory.retrieve(keys=keys, default=self.code, within=1.0)
        start, _ = self.inference.minimise(
            loss=lambda code: self.error(self.output(hidden.detach(), code), targets), start=start
        )
        self.code, _ = self.inference.descend(self.output.slope(hidden, targets), start)
        self.memory.store(keys=keys, value=self.code)
        if not self.frozen:
            self.optimiser.minimise(loss=self.error(self.output(hidden, self.code), targets))

    def representation(self):
        return self.code

    def diagnostics(self):
        return {"retrieved": self.memory.retrieved}
