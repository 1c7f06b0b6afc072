from keras_injection.evaluation.overlap import TrainingOverlap
from keras_injection.pipelines.format.evaluation_sets import ParallelText
from keras_injection.text.languages import Direction

DE_EN, FR_EN = Direction("de", "en"), Direction("fr", "en")
OVERLAP = TrainingOverlap(pair_counts={DE_EN: 3, FR_EN: 1}, indices={DE_EN: [1], FR_EN: [0]})


def test_overlapping_pairs_and_emptied_directions_are_removed():
    texts = {
        DE_EN: ParallelText(["a", "b", "c"], ["A", "B", "C"]),
        FR_EN: ParallelText(["d"], ["D"]),
    }
    assert OVERLAP.remove_from(texts) == {DE_EN: ParallelText(["a", "c"], ["A", "C"])}


def test_json_counts_pairs_and_lists_emptied_directions():
    entry = OVERLAP.to_json()
    assert (entry["test_pairs"], entry["excluded_pairs"]) == (4, 2)
    assert entry["emptied_directions"] == ["fr-en"]


def test_merged_overlap_excludes_the_pairs_of_either_run():
    other = TrainingOverlap(OVERLAP.pair_counts, {DE_EN: [0, 1]})
    assert OVERLAP.merge_with(other).indices == {DE_EN: [0, 1], FR_EN: [0]}
