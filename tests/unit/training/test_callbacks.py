import keras
import pytest

from keras_injection import UserError
from keras_injection.training.callbacks import validate_callbacks


@pytest.mark.parametrize(
    ("callback", "message"),
    [
        (keras.callbacks.ReduceLROnPlateau(), "ReduceLROnPlateau needs a Keras optimizer"),
        (print, "takes keras.callbacks.Callback objects"),
    ],
)
def test_unusable_callback_is_rejected(callback, message):
    with pytest.raises(UserError, match=message):
        validate_callbacks([callback])
