"""Five seeds of BERT-tiny on real MNLI, in despur and in the peer. Usage: accuracy.py STEPS

A seed gives both sides the same batches. Their dropout masks and head weights differ.
"""

import sys

import peer
from despur.stats.intervals import estimate
from despur.training.evaluation import evaluate
from workload import CPU, Workload


def main(steps: int) -> None:
    workload = Workload("tiny", steps=steps, lr=3e-4)
    config, corpus, splits = workload.config, workload.inputs.corpus, workload.data.splits
    train, dev = (peer.tokenised(splits[n], workload.tokenizer, 128) for n in ("train", "dev"))
    ours, theirs = {}, {}
    for seed in range(5):
        run = workload.run(seed)
        while not run.finished:
            run.advance()
        ours[seed] = 100 * evaluate(run.model, corpus, "dev", CPU)["dev"]["accuracy"]

        rows = [train[i] for i in peer.same_order(len(train), config, seed, steps)]
        trainer = peer.trainer(config, workload.tokenizer, rows, seed)
        trainer.train()
        theirs[seed] = 100 * splits["dev"].gold.score(peer.predictions(trainer, dev))["accuracy"]
        print(f"seed {seed}: despur {ours[seed]:.2f}, peer {theirs[seed]:.2f}", flush=True)
    for name, values in (("despur", ours), ("peer", theirs)):
        found = estimate(list(values.values()))
        print(f"{name}: {found.mean:.2f} ± {found.sd:.2f}")
    gap = estimate([ours[seed] - theirs[seed] for seed in ours])
    print(f"despur − peer: {gap.mean:+.2f}, 95% interval {gap.low:+.2f} to {gap.high:+.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
