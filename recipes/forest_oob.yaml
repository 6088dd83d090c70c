# A forest scores itself on the rows that each tree left out, so every B here comes from one fit.
# `score` is the forest's, and levels off as B grows. `member_score` is a lone tree's, and does not improve.
version: 1
data: sklearn:breast_cancer
target: target
metric: accuracy
resampling: oob
choose: best
families:
  random_forest:
    max_features: sqrt
    n_estimators: [10, 20, 30, 50, 75, 100, 150, 200, 300, 500]
