# Counts vary more where they are larger. Poisson's deviance allows for that, and keeps the predicted total right.
# Each person has a row a year, so `groups` scores the model on people whom it has not seen.
# For the RAND Health Insurance Experiment's doctor visits, less its other outcomes: automl run counts --data FILE
version: 1
target: mdvis
metric: poisson
groups: zper
time_budget: 10
