# The settings among which learn_starts.py chooses. The first of each family gives the values that the rest change.
lightgbm:
  - {learning_rate: 0.07, num_leaves: 24, max_depth: 24, min_child_samples: 10, subsample: 0.8, colsample_bytree: 0.5, reg_lambda: 0.1, extra_trees: false, view: native, squash: null}
  - {learning_rate: 0.1, num_leaves: 48, min_child_samples: 20, subsample: 0.9, colsample_bytree: 0.7, squash: sqrt}
  - {learning_rate: 0.04, num_leaves: 64, min_child_samples: 4, colsample_bytree: 0.35, reg_lambda: 2.0, squash: sqrt}
  - {learning_rate: 0.1, num_leaves: 8, max_depth: 4, min_child_samples: 4, subsample: 1.0, colsample_bytree: 0.4, reg_lambda: 3.0, squash: log}
  - {learning_rate: 0.04, num_leaves: 4, max_depth: 3, min_child_samples: 10, subsample: 0.6, colsample_bytree: 0.3, squash: sqrt}
  - {learning_rate: 0.05, num_leaves: 32, min_child_samples: 3, subsample: 0.9, extra_trees: true, reg_lambda: 1.0, squash: sqrt}
  - {learning_rate: 0.06, num_leaves: 8, max_depth: 5, min_child_samples: 3, subsample: 0.7, extra_trees: true, reg_lambda: 3.0}
  - {learning_rate: 0.06, colsample_bytree: 0.25, min_child_samples: 30, reg_lambda: 10.0, view: crosses}
  - {learning_rate: 0.06, num_leaves: 64, colsample_bytree: 0.25, extra_trees: true, reg_lambda: 5.0, view: crosses}
kernel:
  - {kernel: matern, relevance: 0.3, rotate: 0.0, bend: 0.0, detail: false, whiten: 0.0, steps: 20, batch: 400, clusters: 6, patch: 1000, view: smooth, squash: null}
  - {relevance: 0.05, steps: 12}
  - {relevance: 0.5, rotate: 0.08, steps: 30, squash: sqrt}
  - {relevance: 0.8, rotate: 0.05, criterion: likelihood, steps: 40}
  - {relevance: 0.2, whiten: 0.5}
  - {relevance: 0.8, whiten: 1.0, criterion: likelihood}
  - {kernel: rbf, relevance: 0.2, whiten: 0.3, squash: log}
  - {kernel: laplace, relevance: 0.15, steps: 14, view: ranks}
  - {kernel: laplace, relevance: 0.6, view: ranks, squash: sqrt}
  - {kernel: laplace, relevance: 0.6, rotate: 0.15, steps: 35, clusters: 2}
  - {relevance: 0.7, detail: true, steps: 35, squash: sqrt}
  - {relevance: 0.6, rotate: 0.06, bend: 0.025, detail: true, steps: 35, batch: 256, clusters: 1, squash: sqrt}
  - {relevance: 0.2, rotate: 0.02, bend: 0.01, detail: true, whiten: 0.5, steps: 50, batch: 256, clusters: 2}
  - {relevance: 0.7, rotate: 0.05, bend: 0.02, detail: true, steps: 80, batch: 256, clusters: 1, squash: sqrt}
  - {relevance: 0.4, rotate: 0.03, bend: 0.015, steps: 100, batch: 256, clusters: 2}
  - {relevance: 0.3, bend: 0.01, detail: true, steps: 50, batch: 256, clusters: 1, view: ranks, squash: log}
  - {relevance: 0.8, bend: 0.005, detail: true, criterion: likelihood, steps: 50, clusters: 3, squash: log}
  - {relevance: 0.8, bend: 0.004, detail: true, whiten: 1.0, criterion: likelihood, steps: 40, batch: 256, clusters: 2}
  - {relevance: 0.7, rotate: 0.03, bend: 0.015, detail: true, steps: 200, batch: 500, clusters: 2, patch: 2000, squash: sqrt}
mlp:
  - {width: 128, depth: 2, learning_rate: 0.004, weight_decay: 0.05, dropout: 0.0, sparsity: 0.01, muon: 0.0, activation: relu, view: piecewise, squash: null}
  - {depth: 3, dropout: 0.05, learning_rate: 0.005, squash: sqrt}
  - {width: 64, learning_rate: 0.008, weight_decay: 0.1, squash: log}
  - {dropout: 0.25, sparsity: 0.03, learning_rate: 0.004}
  - {activation: smooth, sparsity: 0.1, learning_rate: 0.005, weight_decay: 0.2, squash: sqrt}
  - {activation: smooth, view: smooth, learning_rate: 0.01, sparsity: 0.001, squash: log}
  - {activation: smooth, view: smooth, depth: 3, learning_rate: 0.006, dropout: 0.1, sparsity: 0.02}
  - {activation: smooth, muon: 0.03, batch: 512, weight_decay: 0.3, squash: sqrt}
  - {width: 64, depth: 3, muon: 0.03, batch: 512, sparsity: 0.03, dropout: 0.05}
  - {width: 64, depth: 1, activation: smooth, learning_rate: 0.003, dropout: 0.2, sparsity: 0.1}
# Any other family here is only tried beside the chosen settings, to see what it would add.
linear: [{alpha: 3.0}]
