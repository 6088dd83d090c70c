# The default search, on the Wisconsin breast cancer table that comes with scikit-learn.
version: 1
data: sklearn:breast_cancer
target: target
time_budget: 10
