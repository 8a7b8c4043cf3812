# The paper's own critic beside our cheaper one, against a label leak in SNLI. BERT-tiny.
name: paper-critic
task: {name: snli_leak, train_rows: 14398, eval_rows: 4000, leak_rate: 0.9}
model: {name: google/bert_uncased_L-2_H-128_A-2, max_length: 64}
train: {epochs: 2, batch_size: 64, lr: 4e-4}
space:
  method.alignment.beta: [2, 5, 10]
arms:
  baseline: {}
  our_critic:
    method: {alignment: {distance: js, critic: mlp, critic_batches: recent}}
  paper_critic:
    method: {alignment: {distance: js, critic: transformer, critic_batches: fresh}}
search: {sampler: grid}
select: dev_random/accuracy
headline: test_random/accuracy
seeds: 1
confirm_seeds: 3
