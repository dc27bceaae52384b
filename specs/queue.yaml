# yaml-language-server: $schema=spec.schema.json
# A review queue: which members should a care manager look at first?
version: 1
model:
  name: care-queue
  column: log_model
  output: score # only its order is used
target:
  column: cost
  definition: Medical cost per person-year, uncapped
  unit: USD
  high_cost_threshold: $1,000
data:
  path: ../examples/members.csv
  population: RAND Health Insurance Experiment members in study years 2 to 5, each held out of training
  id: id
  cluster: person_id
  segments: [sex]
  contracts: [../checks/members.gx.json]
baselines:
  prior_cost: {column: prior_cost, output: amount}
intended_use:
  review_queue:
    capacity: 5%
    require:
      - {metric: capture, at_least: 15%}
      - {metric: auc, no_worse_than: prior_cost, by: 0.01}
      - {metric: auc, at_least: 0.65, per: sex}
