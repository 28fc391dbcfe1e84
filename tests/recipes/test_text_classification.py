import datasets
import pytest
import torch
import transformers

from recipe_runs import read_csv, run
from recipes import text_classification as recipe

pytestmark = pytest.mark.slow

COLUMNS = {"text": "text", "label": "label"}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "very"]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


@pytest.fixture
def tokenizer():
    return transformers.DistilBertTokenizer(vocab={word: n for n, word in enumerate(WORDS)})


@pytest.fixture
def config():
    sizes = {"dim": 16, "hidden_dim": 16, "n_layers": 1, "n_heads": 2}
    return transformers.DistilBertConfig(vocab_size=len(WORDS), initializer_range=0.3, **sizes)


@pytest.mark.parametrize(("delimiter", "option"), [(",", ","), (";", ";"), ("\t", r"\t")])
def test_a_spreadsheets_cells_stay_the_text_that_they_are(tmp_path, delimiter, option):
    lines = ["label|id|text", '007|1|"Zoë said ""no"",\nthen left"', "NA |2|null", "||", "7|3|1.50"]
    text = "\r\n".join(lines).replace("|", delimiter)
    (path := tmp_path / "my [1].CSV").write_bytes(text.encode("utf-8-sig"))
    assert recipe.read_table(path, COLUMNS, option).to_dict() == {
        "row": [1, 2, 4],
        "text": ['Zoë said "no",\nthen left', "null", "1.50"],
        "label": ["007", "NA", "7"],
    }


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"text;label\nfine;good\n", r"\['text;label'\].*--delimiter"),
        (b"text;label\nfine;good\nlate, cold;bad\n", "--delimiter ','"),
        (b"text,label\n,good\n", "Row 1 .* no text"),
        (b"fine,good\nawful,bad\n", "no column 'text'"),
        (b"text,label\nlate, and cold,bad\nfine,good\n", "Row 1 .* more cells"),
        (b"text,label\nfine,good\nlate, and cold,bad\n", "line 3"),
        (b"text,label\nfine,good\nawful\n", "Row 2 .* no label"),
        ("text,label\ncafé,good\n".encode("cp1252"), "UTF-8"),
        ("text,label\nfine,good\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_table_that_would_be_misread_is_named(tmp_path, content, said):
    (tmp_path / "mine.csv").write_bytes(content)
    with pytest.raises(SystemExit, match=said) as stop:
        recipe.read_table(tmp_path / "mine.csv", COLUMNS, ",")
    assert "mine.csv" in str(stop.value)


def test_texts_get_the_scores_that_they_get_alone_and_in_their_order(tokenizer, config, capsys):
    model = transformers.DistilBertForSequenceClassification(config).eval()
    texts = ["very " * count + "good" for count in (5, 0, 30, 2, 1)]
    samples = recipe.tokenize(datasets.Dataset.from_dict({"text": texts}), tokenizer, 12)
    assert "1 of 5 texts are cut" in capsys.readouterr().out
    alone = [model(torch.tensor([sample["input_ids"]])).logits for sample in samples]
    batched = recipe.predict(model, samples, transformers.DataCollatorWithPadding(tokenizer), 3)
    torch.testing.assert_close(batched, torch.cat(alone).softmax(dim=1))


def test_it_learns_and_predicts_in_the_files_order(tmp_path, tokenizer, config):
    torch.manual_seed(0)
    config.initializer_range = 0.05
    transformers.DistilBertModel(config).save_pretrained(tmp_path / "model")
    tokenizer.save_pretrained(tmp_path / "model")
    rows = [f"{'very ' * count}{word},{word}" for count in range(3) for word in ("good", "bad")] * 4
    (tmp_path / "train.csv").write_text("\n".join(["text,label", *rows]))
    (tmp_path / "new.csv").write_text("text\nvery very bad\ngood\nbad\nvery good\n")
    options = ["--model", tmp_path / "model", "--lr", 0.01, "--epochs", 12, "--batch-size", 4]
    options += ["--predict", tmp_path / "new.csv", "--out", tmp_path / "out"]
    run(recipe, tmp_path / "train.csv", *options)
    written = read_csv(tmp_path / "out/predictions.csv")
    assert [(row["row"], row["class"]) for row in written] == list(zip("1234", ["bad", "good"] * 2))
