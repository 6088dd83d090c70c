# A lower learning rate needs more rounds, and a high one overfits sooner: see the report's plot of score against B.
version: 1
data: sklearn:diabetes
target: target
resampling: {name: kfold, folds: 5}
choose: best
families:
  lightgbm:
    max_depth: 2
    learning_rate: [0.01, 0.05, 0.3]
    n_estimators: [10, 20, 50, 100, 200, 500, 1000]
