from keras_injection.storage.migrations import migrate_checkpoint_state

FORMAT_1_STATE = {
    "step": 25,
    "updates": 24,
    "position": [3, 7],
    "warmth": 0.5,
    "seconds": 54.7,
    "target_tokens": 2907,
    "is_bridging": True,
    "bridges": [[294, 330], []],
    "bridge_losses": [100, 103],
    "float16_scale": 512.0,
    "good_steps": 11,
    "bad_steps": 0,
    "timed_tokens": 2825,
    "timed_seconds": 0.8,
    "loss_sum": 12.5,
    "loss_tokens": 6,
    "best_score": 99.5,
    "model_score": 98.5,
    "best_step": 10,
    "validations_since_best": 1,
    "validated_step": 20,
    "validated_share": 0.25,
    "validation_seconds": 3.1,
    "snapshots": [10, 20],
    "finished_budget": [25, None],
}


def migrate_without_key(omitted_key):
    state = {key: value for key, value in FORMAT_1_STATE.items() if key != omitted_key}
    return migrate_checkpoint_state(state)


def test_format_1_checkpoint_keys_are_renamed_and_nested():
    assert migrate_checkpoint_state(FORMAT_1_STATE) == {
        "format_version": 2,
        "progress": {
            "step": 25,
            "update_count": 24,
            "target_token_count": 2907,
            "data_position": [3, 7],
            "warmup_factor": 0.5,
            "elapsed_seconds": 54.7,
            "finished_budget": [25, None],
        },
        "loss_scale": {
            "scale": 512.0,
            "consecutive_finite_steps": 11,
            "consecutive_nonfinite_steps": 0,
        },
        "back_translation": {
            "active": True,
            "token_ids": [[294, 330], []],
            "reconstruction_losses": [100, 103],
        },
        "metrics": {
            "timed_token_count": 2825,
            "timed_seconds": 0.8,
            "loss_sum": 12.5,
            "loss_token_count": 6,
            "extra_loss_sums": {},
        },
        "validation": {"step": 20, "progress": 0.25, "duration_seconds": 3.1},
        "selection": {
            "best_score": 99.5,
            "validations_since_best": 1,
            "model_score": 98.5,
            "model_step": 10,
            "snapshot_steps": [10, 20],
            "needs_rescoring": False,
        },
    }


def test_best_score_without_model_score_needs_rescoring():
    assert migrate_without_key("model_score")["selection"]["needs_rescoring"]


def test_back_translations_without_reconstruction_losses_are_discarded():
    expected = {"active": True, "token_ids": [], "reconstruction_losses": []}
    assert migrate_without_key("bridge_losses")["back_translation"] == expected
