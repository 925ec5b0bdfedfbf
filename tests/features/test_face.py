"""Head pose angles."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mswohhf.features.face import _compute_euler_angles


@given(st.lists(st.floats(-1.4, 1.4), min_size=3, max_size=3))
def test_euler_angles_are_recovered_from_rotation_matrix(angles):
    np.testing.assert_allclose(
        _compute_euler_angles(Rotation.from_euler("xyz", angles).as_matrix()), angles, atol=1e-6
    )
