"""Embeds the default sentences for shipping: `python -m focal_ros.recognition.default_texts`.

Run it after changing `everyday.py`. Sentences that the file holds already keep their vectors.
"""

from focal_ros.recognition.everyday import EMPTY, EVERYDAY
from focal_ros.recognition.settings import AnswerConfig
from focal_ros.scoring.scorer import ViewScorer
from focal_ros.scoring.shipped_texts import FOLDER, save_texts


def default_sentences(scorer: ViewScorer) -> list[str]:
    """Return all that a search embeds unless it is given names of its own."""
    names = (*scorer.encoder.network.card.labels, *EVERYDAY, *EMPTY)
    return sorted(set(scorer.sentences(names)))


def main() -> None:
    """Write the file."""
    model, pretrained = AnswerConfig.answer_model, AnswerConfig.answer_pretrained
    scorer = ViewScorer(model=model, pretrained=pretrained)
    sentences, path = default_sentences(scorer), FOLDER / f"{model}.safetensors"
    save_texts(path, scorer.encoder.network.card, sentences, scorer.encoder.embed_texts(sentences))
    print(f"Wrote {len(sentences)} sentences to {path}.")


if __name__ == "__main__":
    main()
