import numpy as np
import pytest
from keras import ops

from keras_injection.decoding.beam_search import LogitLayout, run_beam_step
from keras_injection.decoding.beam_state import BeamParameters, initialize_beam_state
from keras_injection.decoding.config import SearchConfig

# As with a shortlist, the columns differ from the token ids: column `i` is token `10 + i`.
LAYOUT = LogitLayout(11, 1, suppressed_columns=[0], get_token_ids=lambda columns: columns + 10)
CONFIG = SearchConfig(beam_size=2, length_penalty=0)


def run_steps(*distributions):
    """Runs one step per distribution, which is the same for both beams."""
    prefix, max_lengths, source_run_lengths = (ops.array(row, "int32") for row in ([[2]], [4], [0]))
    state = initialize_beam_state(prefix, max_lengths, source_run_lengths, 4, 8, CONFIG.beam_size)
    for probabilities in distributions:
        logits = ops.log(ops.array([[probabilities] * 2], "float32"))
        state = run_beam_step(state, logits, LAYOUT, BeamParameters.from_config(CONFIG))
    return state


def test_first_step_selects_neither_suppressed_nor_end_tokens():
    state = run_steps([0.4, 0.3, 0.1, 0.2])
    assert state.decoder_inputs.token_ids.numpy().tolist() == [[13, 12]]
    np.testing.assert_allclose(state.log_probabilities, np.log([[0.2, 0.1]]), rtol=1e-5)


def test_beams_attend_to_their_ancestors_and_a_separate_new_slot():
    attention_mask = run_steps([0.4, 0.3, 0.1, 0.2]).decoder_inputs.attention_mask
    assert [np.flatnonzero(row).tolist() for row in attention_mask[0]] == [[0, 1], [0, 2]]


def test_search_stops_when_no_live_hypothesis_can_win():
    state = run_steps([0.1, 0.1, 0.7, 0.1], [0.05, 0.8, 0.1, 0.05])
    assert state.finished.token_ids[0, 0].numpy().tolist() == [12, 11, 0, 0]
    assert float(state.finished.scores[0, 0]) == pytest.approx(np.log(0.56), abs=1e-5)
    assert (bool(state.finished.is_complete[0]), bool(state.is_running[0])) == (True, False)
