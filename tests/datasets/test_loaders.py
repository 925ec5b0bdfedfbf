"""The corpus loaders, on small files in each corpus's layout and on the real corpora."""

import zipfile

import pytest
from PIL import Image

from mswohhf.core.errors import InputError, ResourceUnavailableError
from mswohhf.datasets import mosei
from mswohhf.datasets.ferplus import load_ferplus
from mswohhf.datasets.label_tables import read_ratings
from mswohhf.datasets.mosei import load_mosei
from mswohhf.datasets.mosi import list_whole_videos, load_mosi, load_utterance_spans
from mswohhf.datasets.ravdess import load_ravdess
from mswohhf.datasets.sims import load_sims_ratings
from mswohhf.datasets.speechocean import load_speechocean
from mswohhf.datasets.sst import load_sst
from mswohhf.datasets.utterance import Utterance
from mswohhf.runtime.downloads import DataFile

LABEL_HEADER = "video_id,clip_id,text,label,mode\n"


@pytest.fixture
def write_data_file(tmp_path, monkeypatch):
    """Point the data directory at `tmp_path`, and return a function that writes a file in it."""
    monkeypatch.setenv("MSWOHHF_DATA", str(tmp_path))

    def write_file(relative_path, text=""):
        path = tmp_path / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        return path

    return write_file


def test_mosi_joins_labels_hypotheses_and_available_clips(write_data_file):
    rows = "v,1,Cool,2.0,train\nv,2,Dull,-1.0,train\nw,1,Fine,0.5,test\n"
    write_data_file("mosi/label.csv", LABEL_HEADER + rows)
    for source, text in {
        "speechbrain": "v_1\tcruel\n",
        "ibm": "v_2\tdoll\n",
        "iflytek": "",
    }.items():
        write_data_file(f"mosi/transcripts/mosi_asr_{source}.txt", text)
    clip = write_data_file("mosi/Raw/v/1.mp4")

    assert load_mosi("train") == [
        Utterance("v_1", "v", 2.0, {"true": "Cool", "speechbrain": "cruel"}, clip),
        Utterance("v_2", "v", -1.0, {"true": "Dull", "ibm": "doll"}, None),
    ]


def test_mosi_lists_whole_videos_and_their_utterance_spans(write_data_file):
    second_video, first_video = write_data_file("whole/w.mp4"), write_data_file("whole/v.mp4")
    write_data_file("whole/segments.csv", "video_id,clip_id,start,end\nv,1,0.5,2\n")

    assert list_whole_videos() == [first_video, second_video]
    assert load_utterance_spans() == {"v_1": (0.5, 2.0)}


def test_mosei_drops_non_speech_annotations(write_data_file):
    write_data_file("mosei/label.csv", LABEL_HEADER + "v,1,It (stutter) is {laugh} fun,1,valid\n")

    (utterance,) = load_mosei("valid")

    assert utterance.texts["true"].split() == ["It", "is", "fun"]


def test_a_truncated_label_table_is_reported_and_kept(write_data_file, monkeypatch):
    def fail_download(*_):
        raise ResourceUnavailableError("The download failed.")

    path = write_data_file("label.csv", LABEL_HEADER + "a,1,fine,1,train\na,2,so")
    monkeypatch.setattr(mosei, "MOSEI_LABELS", DataFile("label.csv", "nowhere://label", "0"))
    monkeypatch.setattr(DataFile, "_download", fail_download)

    with pytest.raises(
        ResourceUnavailableError, match=r"label\.csv is corrupt.*Replace it with nowhere"
    ):
        load_mosei("train")
    assert path.exists()


@pytest.mark.usefixtures("write_data_file")
def test_sst_is_detokenized_from_its_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "sst.zip", "w") as archive:
        archive.writestr("sst/valid/text_original.txt", "It is n't -LRB- very -RRB- dull .\r\n")
        archive.writestr("sst/valid/en.classification.txt", "it isn't very doll\n")
        archive.writestr("sst/valid/labels.classification.txt", "__label__4\n")

    (utterance,) = load_sst("valid")

    assert utterance.reference_words == ["it", "isnt", "very", "dull"]
    assert (utterance.texts["sst"], utterance.label) == ("it isn't very doll", 1.5)


def test_speechocean_names_a_malformed_row(write_data_file):
    write_data_file("speechocean/clips.csv", "file,speaker,reference\na.ogg,,Hello\n")

    with pytest.raises(InputError, match=r"clips\.csv: row \d needs .* file, speaker, reference"):
        load_speechocean("train")


@pytest.mark.usefixtures("corpus")
def test_speechocean_holds_out_a_fifth_of_its_speakers():
    training_speakers, test_speakers = (
        {utterance.speaker for utterance in load_speechocean(split)} for split in ("train", "test")
    )

    assert (len(training_speakers), len(test_speakers)) == (54, 13)
    assert training_speakers.isdisjoint(test_speakers)


def test_ravdess_lists_each_recording_with_a_valence_once(write_data_file):
    happy = "03-01-03-01-02-01-01"
    fearful = "03-01-06-01-01-01-01"
    other_actor = "03-01-03-01-01-01-02"
    for file_name in (f"{happy}.ogg", f"{happy}.wav", f"{fearful}.wav", f"{other_actor}.wav"):
        write_data_file(f"ravdess/Actor_{file_name[18:20]}/{file_name}")

    (recording,) = load_ravdess([1])

    assert (recording.id, recording.emotion) == (happy, "happy")
    assert recording.sentence == "dogs are sitting by the door"


def test_ferplus_keeps_images_with_enough_votes(write_data_file):
    header = "Image name,happiness,sadness,anger,disgust,contempt,neutral,surprise,fear\n"
    rows = "a.png,5,1,1,0,0,3,0,0\nb.png,6,0,0,0,0,0,0,0\nabsent.png,10,0,0,0,0,0,0,0\n"
    write_data_file("ferplus/fer2013new.csv", header + rows)
    for file_name in ("a.png", "b.png"):
        Image.new("L", (48, 48)).save(write_data_file(f"ferplus/FER2013Train/{file_name}"))

    (image,) = load_ferplus("train")

    assert (image.id, image.positive_fraction, image.negative_fraction) == ("a", 0.5, 0.2)
    assert image.load_pixels().shape == (256, 256, 3)
    assert load_ferplus("test") == []


def test_sims_returns_only_the_training_ratings(write_data_file):
    rows = "1,0.2,0.4,-0.6,train\n0,0,0,0,test\n"
    write_data_file("sims/label.csv", "label,label_T,label_A,label_V,mode\n" + rows)

    assert load_sims_ratings().tolist() == [[1, 0.2, 0.4, -0.6]]


def test_a_missing_rating_is_an_error(write_data_file):
    path = write_data_file("ratings.csv", "name,first,second\na,1,\n")

    with pytest.raises(ValueError, match="exactly one value in each of the columns first, second"):
        read_ratings(path, "name", ["first", "second"], max_rating=1)
