# Lending to a bad payer costs five times as much as declining a good one. So the model declines from a risk of 1 in 6,
# not 1 in 2. `monotone` guarantees that a longer loan, or a heavier instalment, never looks safer.
# For UCI's German credit table, with OpenML's column names: automl run lending --data FILE
version: 1
target: class
positive: bad
metric: {name: cost, false_positive: 1, false_negative: 5}
monotone: {duration: 1, installment_commitment: 1}
time_budget: 10
