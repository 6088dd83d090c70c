# A small grid is evaluated whole. Deep trees with small leaves overfit: see the report's plots of depth and min leaf.
# `simplest` takes the shallowest tree that is within one standard error of the best.
version: 1
data: sklearn:diabetes
target: target
resampling: {name: kfold, folds: 10}
choose: simplest
families:
  tree:
    max_depth: {low: 1, high: 10}
    min_samples_leaf: [1, 5, 20]
