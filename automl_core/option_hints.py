"""What to use here in place of an option of scikit-learn, AutoGluon, FLAML or PyCaret."""

_FOREIGN_OPTIONS = {
    "resampling, as in resampling={'name': 'kfold', 'folds': 5}": (
        "cv n_splits n_folds folds fold fold_strategy fold_shuffle num_bag_folds num_bag_sets eval_method split_type "
        "shuffle stratify data_split_shuffle data_split_stratify"
    ),
    "resampling='holdout', or result.evaluate(test) for test rows of your own": (
        "test_size train_size split_ratio holdout_frac validation_fraction tuning_data test_data X_val y_val"
    ),
    "metric": "scoring scorer eval_metric optimize sort objective loss",
    "seed": "random_state random_seed session_id",
    "time_budget, in seconds": "time_limit timeout max_time budget budget_time time_budget_s presets turbo",
    "trial_timeout, in seconds": "train_time_limit max_time_limit",
    "max_trials": "n_iter n_trials num_trials max_iter n_candidates num_samples max_evals",
    "weights, with the name of a column": "sample_weight sample_weights weight weight_evaluation",
    "metric='balanced_accuracy', or weights": "class_weight fix_imbalance",
    "families": (
        "estimator estimators estimator_list models include exclude included_model_types excluded_model_types "
        "param_grid param_distributions hyperparameters custom_hp custom_grid search_space starting_points"
    ),
    "sampler": "hpo_method search_algorithm search_library hyperparameter_tune_kwargs",
    "task": "problem_type",
    "the second argument, target": "label y y_train",
    "the first argument, df": "X X_train data dataframe train_data",
    "positive": "pos_label positive_class",
    "threshold": "decision_threshold probability_threshold calibrate_decision_threshold",
    "groups": "fold_groups group",
    "time": "time_col timestamp_column",
    "ignore": "ignore_features ignored_columns",
    "keep": "keep_features",
    "types": "categorical_features numeric_features date_features text_features feature_metadata",
    "monotone": "monotonic_cst monotone_constraints",
    "choose": "ensemble fit_weighted_ensemble",
    "n_jobs": "num_cpus n_concurrent_trials",
    "executor": "use_ray use_spark",
    "progress": "verbose verbosity",
    "run_dir": "path log_file_name",
    "tracking": "mlflow_logging log_experiment tracking_uri",
    "tracking={'experiment': NAME}": "experiment_name mlflow_exp_name",
}
OPTION_HINTS = {name: hint for hint, names in _FOREIGN_OPTIONS.items() for name in names.split()}
