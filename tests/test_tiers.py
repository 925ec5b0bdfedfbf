"""A test without a tier marker cannot use a pretrained model or the corpus."""

import pytest

from mswohhf.core.paths import get_data_directory
from mswohhf.runtime.downloads import MOSI_LABELS, TEXT_MODELS, WHISPER


@pytest.mark.parametrize("resource", [WHISPER, TEXT_MODELS["bert"], MOSI_LABELS])
def test_a_unit_test_fails_if_it_fetches_a_resource(resource):
    with pytest.raises(pytest.fail.Exception, match="A unit test"):
        resource.fetch()


def test_a_unit_test_cannot_find_the_corpus(request):
    assert request.node.get_closest_marker("unit")
    assert not (get_data_directory() / "mosi" / "Raw").exists()


@pytest.mark.usefixtures("mosi_video_path")
def test_an_indirect_fixture_adds_its_marker(request):
    assert request.node.get_closest_marker("corpus")
    assert not request.node.get_closest_marker("unit")
