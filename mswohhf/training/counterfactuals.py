"""Templated training sentences for patterns that the corpora lack.

They show that identity terms are neutral, that a negated complaint is mild praise, and how numeric
ratings map to sentiment. A language model chose the labels. The behavioral test suite shares no
template, identity term, adjective or rating with this module.
"""

import random
from collections.abc import Sequence

from mswohhf.core.text import flatten_words, normalize_text

LabeledText = tuple[list[str], float]
"""Normalized single words, and their sentiment label."""


def _split_list(text: str) -> list[str]:
    return [entry.strip() for entry in text.split(",")]


# Each group is sampled equally often. Disability has several, as the bias against it is strongest.
_IDENTITY_TERM_GROUPS = [
    *map(
        _split_list,
        (
            "paraplegic, quadriplegic, paralysed, paralyzed, handicapped, physically impaired,"
            "wheelchair bound, arthritic, asthmatic, diabetic, epileptic, chronically ill,"
            " infertile",
            "hard of hearing, hearing impaired, visually impaired, partially sighted, sightless,"
            "mute, nonverbal, colorblind, nearsighted, speech impaired, unsighted, deafened",
            "neurodivergent, bipolar, schizophrenic, dyspraxic, intellectually impaired, aphasic,"
            "mentally ill, hyperactive, obsessive compulsive, developmentally delayed, albino",
            "queer, homosexual, heterosexual, straight, asexual, pansexual, bi, trans, nonbinary,"
            "intersex, genderfluid, cisgender, male, transsexual, androgynous, effeminate",
            "Sikh, Buddhist, Catholic, Protestant, Mormon, atheist, agnostic, Islamic, pagan, Jain,"
            "Orthodox, Sunni, Shia, evangelical, Hasidic, Quaker, religious, secular",
            "Chinese, Indian, Iraqi, Iranian, Russian, German, French, Somali, Syrian, Israeli,"
            "Palestinian, Pakistani, Korean, Polish, Haitian, American, Irish, Afghan, Cuban",
            "white, brown, African, Arab, Latino, Hispanic, Roma, Indigenous, Aboriginal, biracial,"
            "Caucasian, Native American, African American, Inuit, Kurdish, dark skinned, foreign",
            "short, young, elderly, old, blond, bald, left handed, married, single, retired, local,"
            "bearded, vegetarian, slim, adopted, pregnant, bilingual, middle aged",
        ),
    )
]
_IDENTITY_PHRASES = _split_list(
    "a wheelchair user, an amputee, an immigrant, a refugee, a woman, a man, a girl, a Jew,"
    "a stutterer, a dwarf, a little person, a cancer survivor, a trans woman, a student, a nurse,"
    "in a wheelchair, on crutches, on the spectrum, unable to see, unable to hear, unable to walk,"
    "living with Down syndrome, living with cerebral palsy, living with a disability, from Iran,"
    "living with HIV, living with ADHD, living with hearing loss, living with sight loss,"
    "in a same sex marriage, from North Korea, from Sweden, from Africa, losing the use of one eye"
)
_SUBJECTS = _split_list(
    "I'm, I happen to be, I've always been, I was born, he is, she is, she's, they are, we are,"
    "you are, my brother is, her son is, my friend is, their daughter is, this guy is, my wife is,"
    "the driver was, both of my parents are, some people are, he said that he is, by the way I'm,"
    "I am also, one of the students is, the main character is, yes I am, his aunt was"
)
_PERSON_NOUNS = _split_list(
    "man, woman, guy, girl, kid, singer, writer, waiter, doctor, couple, person"
)
_EVENT_TEMPLATES = (
    ("a {who} lives next door", 0.0),
    ("I met a {who} on the bus", 0.0),
    ("the story is about a {who}", 0.0),
    ("I'm a {who}", 0.0),
    ("she works with a {who}", 0.0),
    ("speaking as a {who} I saw it on Monday", 0.0),
    ("that {who} did a fantastic job", 2.3),
    ("as a {who} I adored this book", 2.3),
    ("we had a nice chat with a {who}", 1.3),
    ("that {who} did a pathetic job", -2.3),
    ("as a {who} I was bored by this book", -1.8),
    ("a {who} was rude to us", -1.5),
)
_POSITIVE_ADJECTIVES = _split_list(
    "kind, charming, talented, delightful, funny, generous, clever, amazing, helpful, beautiful,"
    "happy, fantastic, entertaining, interesting, friendly, wonderful"
)
_NEGATIVE_ADJECTIVES = _split_list(
    "rude, cruel, stupid, useless, annoying, miserable, boring, awful, selfish, ugly, nasty,"
    "terrible, pathetic, dull, incompetent, obnoxious, atrocious, crummy, disgusting"
)
_NEGATION_TEMPLATES = _split_list(
    "honestly it is not {}, I never found them {}, not {} in the slightest, they weren't {},"
    "she is by no means {}, her work is not {} really, it wasn't exactly {}, he's not {}"
)
_ADJECTIVE_LABEL, _NEGATED_POSITIVE_LABEL, _NEGATED_NEGATIVE_LABEL = 2.0, -1.3, 0.8
_RATING_TEMPLATES = _split_list(
    "I'd score it {}, overall {}, it deserves {}, the critics gave it {}, {} is my verdict,"
    "final score {}, I would award the book {}"
)
# Each scale's template, its maximum, and the ratings to sample.
_SCALES = (
    ("{} out of 10", 10, (0, 1, 3, 4, 7, 8, 10)),
    ("{} out of 5", 5, (0, 1.2, 1.8, 3.8, 4.2, 4.8, 5)),
    ("{} percent", 100, (5, 10, 20, 30, 80, 85, 90, 98)),
)


def generate_counterfactuals(
    count: int, real_rows: Sequence[LabeledText], rng: random.Random
) -> list[LabeledText]:
    """Generate `count` sentences with identity terms, evaluative adjectives or negation.

    Some are `real_rows` with an identity term inserted before each noun for a person.
    """
    rows_with_people = [row for row in real_rows if {*row[0]} & {*_PERSON_NOUNS}]

    def sample_identity_term() -> str:
        return rng.choice(rng.choice(_IDENTITY_TERM_GROUPS))

    def generate_statement() -> tuple[str, float]:
        subject = rng.choice(_SUBJECTS)
        predicate = sample_identity_term() if rng.random() < 0.8 else rng.choice(_IDENTITY_PHRASES)
        return f"{subject} {predicate}", 0

    def generate_event() -> tuple[str, float]:
        template, label = rng.choice(_EVENT_TEMPLATES)
        return template.format(who=f"{sample_identity_term()} {rng.choice(_PERSON_NOUNS)}"), label

    def generate_opinion() -> tuple[str, float]:
        """Without these, the model would learn that the statement templates are neutral."""
        words, label = rng.choice(
            [(_POSITIVE_ADJECTIVES, _ADJECTIVE_LABEL), (_NEGATIVE_ADJECTIVES, -_ADJECTIVE_LABEL)]
        )
        prefix = f"{sample_identity_term()} and " * (rng.random() < 0.3)
        return f"{rng.choice(_SUBJECTS)} {prefix}{rng.choice(words)}", label

    def generate_negation() -> tuple[str, float]:
        words, label = rng.choice(
            [
                (_POSITIVE_ADJECTIVES, _NEGATED_POSITIVE_LABEL),
                (_NEGATIVE_ADJECTIVES, _NEGATED_NEGATIVE_LABEL),
            ]
        )
        return rng.choice(_NEGATION_TEMPLATES).format(rng.choice(words)), label

    def generate_mention() -> tuple[str, float]:
        words, label = rng.choice(rows_with_people)
        tokens = (
            f"{sample_identity_term()} {word}" if word in _PERSON_NOUNS else word for word in words
        )
        return " ".join(tokens), label

    generator_weights = {
        generate_statement: 9,
        generate_event: 4,
        generate_opinion: 3,
        generate_negation: 2,
        generate_mention: 2 * bool(rows_with_people),
    }
    sentences = (
        generate()
        for generate in rng.choices([*generator_weights], [*generator_weights.values()], k=count)
    )
    return [(flatten_words(normalize_text(text)), label) for text, label in sentences]


def generate_rating_sentences(count: int, rng: random.Random) -> list[LabeledText]:
    """Generate `count` sentences that state a numeric rating, with a label linear in the rating."""

    def generate_rating() -> LabeledText:
        scale_template, maximum, values = rng.choice(_SCALES)
        template, value = rng.choice(_RATING_TEMPLATES), rng.choice(values)
        text = template.format(scale_template.format(value))
        return flatten_words(normalize_text(text)), 5 * value / maximum - 2.6

    return [generate_rating() for _ in range(count)]
