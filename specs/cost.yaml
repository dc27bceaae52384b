# yaml-language-server: $schema=spec.schema.json
# Cost estimation needs both: each member's dollars, and the total.
version: 1
model:
  name: member-cost
  column: gbm
  output: amount
target:
  column: cost
  definition: Medical cost per person-year, uncapped
  unit: USD
data:
  path: ../examples/members.csv
  population: RAND Health Insurance Experiment members in study years 2 to 5, each held out of training
  id: id
  cluster: person_id
  exposure: exposure # the part of the year for which the member was enrolled
  contracts: [../checks/members.pandera.yaml]
intended_use:
  cost_estimation:
    large_loss_cap: $2,000 # uncapped, these costs are too heavy-tailed for an interval on RMSE
    require:
      - {metric: capped_rmse, at_most: $450}
      - {metric: total_ratio, between: [0.85, 1.15]}
