"""Traffic in several languages at default settings, through the real models."""

import json

from click.testing import CliRunner

from openworld.cli import main
from tests.integration.test_hard_traffic import HEALTHY, MULTILINGUAL, failing

REFUNDS = [
    "I want a refund for my order",
    "please refund the money for this purchase",
    "Ich möchte eine Rückerstattung für meine Bestellung",
    "Bitte erstatten Sie mir das Geld für diesen Kauf",
    "Kann ich mein Geld für die Bestellung zurückbekommen",
    "Wann bekomme ich die Rückerstattung für meinen Kauf",
    "我想申请订单退款",
    "请帮我办理这个订单的退款",
    "Quiero un reembolso de mi pedido",
    "Por favor, devuélvanme el dinero de esta compra",
    "أريد استرداد أموال طلبي",
    "أرجو إعادة المال عن هذا الشراء",
]


def test_one_topic_in_five_languages_is_one_gap_with_no_setting(tmp_path):
    def read(*words):
        result = CliRunner().invoke(main, [*words, "--json", "--state", str(tmp_path / "state")])
        return json.loads(result.stdout)

    (log := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, HEALTHY + failing(REFUNDS))))
    read("run", str(log))
    (gap,) = read("gaps", "list")
    assert gap["failure_count"] == len(REFUNDS)
    assert "several languages: de, ar, en, es, zh." in gap["description"]
    assert any(gap["title"] in text for text in REFUNDS[2:6])
    assert MULTILINGUAL in read("status")["contexts"][0]["model"]
    assert read("search", "rimborso del mio ordine")[0]["gap_id"] == gap["id"]
