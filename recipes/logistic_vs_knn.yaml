# Three fixed candidates on the same ten folds. Read `tied` on the leaderboard: is the gap more than noise?
version: 1
data: sklearn:breast_cancer
target: target
metric: accuracy
resampling: {name: kfold, folds: 10}
choose: best
families:
  logistic: {family: linear, C: 1.0}
  5-nn: {family: knn, n_neighbors: 5}
  10-nn: {family: knn, n_neighbors: 10}
