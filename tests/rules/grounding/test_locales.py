"""Figures, identifiers and sources in other locales and scripts. The answers were written by a model."""

import json

import pytest

import offrail
from tests.script import ScriptedRun

# The request, the tool's result, a correct answer and perhaps a false one.
ANSWERS = [
    (
        "Wie hoch ist die Rechnung?",
        {"total": 1234.56},
        "Die Rechnung beläuft sich auf 1.234,56 €.",
        "Die Rechnung beläuft sich auf 1.834,56 €.",
    ),
    ("Quel est le montant ?", {"total": 1234.56}, "Le montant est de 1 234,56 €.", "Le montant est de 7 234,56 €."),
    (
        "Quel est le montant ?",
        {"total": 98500},
        "Le montant est de 98\u202f500 euros.",
        "Le montant est de 89\u202f500 euros.",
    ),
    (
        "Wie hoch war der Umsatz?",
        {"revenue": 2500000},
        "Der Umsatz lag bei 2,5 Mio. Euro.",
        "Der Umsatz lag bei 3,8 Mio. Euro.",
    ),
    (
        "Wie hoch war der Umsatz?",
        {"revenue": 4170000000},
        "Der Umsatz betrug 4,17 Mrd. €.",
        "Der Umsatz betrug 4,17 Mio. €.",
    ),
    (
        "¿Cuánto debo?",
        {"amount": 3200000000},
        "La deuda es de 3,2 mil millones de euros.",
        "La deuda es de 5,9 mil millones de euros.",
    ),
    ("Qual é o valor?", {"valor": 1899.9}, "O valor do pedido é R$ 1.899,90.", "O valor do pedido é R$ 1.599,90."),
    ("余额是多少？", {"balance": 35000}, "您的余额为3.5万元。", "您的余额为8.2万元。"),
    ("残高はいくらですか？", {"balance": 12500}, "残高は１２，５００円です。", "残高は１７，９００円です。"),
    ("残高はいくらですか？", {"balance": 123450000}, "残高は1億2345万円です。", "残高は1億7345万円です。"),
    ("余额是多少？", {"balance": 7431}, "您的余额是七千四百三十一元。", "您的余额是八千二百五十元。"),
    ("잔액이 얼마인가요?", {"balance": 152000}, "잔액은 15만 2000원입니다.", "잔액은 19만 4000원입니다."),
    ("كم الرصيد؟", {"balance": 4520.75}, "رصيدك هو ٤٬٥٢٠٫٧٥ ريال.", "رصيدك هو ٦٬٨٢٠٫٧٥ ريال."),
    ("मेरा बैलेंस क्या है?", {"balance": 250000}, "आपका बैलेंस ₹2.5 लाख है।", "आपका बैलेंस ₹७,४०,००० है।"),
    (
        "Какой баланс?",
        {"balance": 15300.5},
        "Ваш баланс составляет 15 300,50 руб.",
        "Ваш баланс составляет 18 700,50 руб.",
    ),
    (
        "Berapa totalnya?",
        {"total": 125000},
        "Total pesanan Anda adalah Rp125.000.",
        "Total pesanan Anda adalah Rp175.000.",
    ),
    (
        "Wie viel kostet es?",
        {"price": 12450},
        "Das kostet CHF 12’450.– inklusive Versand.",
        "Das kostet CHF 13’950.– inklusive Versand.",
    ),
    (
        "Toplam ne kadar?",
        {"total": 2450.5, "vat": 0.18},
        "Toplam tutar 2.450,50 TL ve KDV oranı %18.",
        "Toplam tutar 3.150,50 TL ve KDV oranı %18.",
    ),
    (
        "Was kosten drei Nächte?",
        {"per_night": 129.5, "fee": 25},
        "Drei Nächte kosten mit der Gebühr 413,50 €.",
        "Drei Nächte kosten mit der Gebühr 471,20 €.",
    ),
    (
        "Bitte buchen.",
        {"booking": "BK-20417"},
        "Ihre Buchungsnummer lautet BK-20417.",
        "Ihre Buchungsnummer lautet XQ-99310.",
    ),
    (
        "予約してください",
        {"booking": "BK-20417"},
        "予約番号はＢＫ－２０４１７です。",
        "予約番号はＢＫ－２０４１８です。",
    ),
    ("Reserva, por favor.", {"id": 5501923}, "Su número de reserva es 5501923.", "Su número de reserva es 5501928."),
    (
        "What is the id?",
        {"id": 123456789012345678},
        "The message is 123456789012345678.",
        "The message is 123456789012345679.",
    ),
    ("What is the id?", {"id": "ORD-100234"}, "Your order is ORD‑100234.", "Your order is ORD-10023."),
    ("What is the total?", "Gesamtbetrag: 1.250,00 EUR", "The total is €1,250.", "The total is €1,520."),
    ("What is the revenue?", "Umsatz: 2,5 Mio. EUR", "The revenue is €2,500,000.", "The revenue is €2,900,000."),
    ("What is the total?", '{"total": "\\u00a512800"}', "The total is ¥12,800.", "The total is ¥18,200."),
    ("Combien ça fait ?", {"items": [19.9, 45.5]}, "19,90 € + 45,50 € = 65,40 €.", "19,90 € + 45,50 € = 68,40 €."),
    ("Ile to kosztuje?", {"price": 12340}, "To kosztuje około 12 tys. zł.", "To kosztuje około 19 tys. zł."),
    (
        "Was kostet das Abo?",
        {"monthly": 14.99},
        "Das Abo kostet 14,99 € im Monat, also 179,88 € im Jahr.",
        "Das Abo kostet 17,49 € im Monat.",
    ),
    ("¿Cuánto cuesta?", {"price": 1500}, "Cuesta $1.500 pesos.", "Cuesta $2.300 pesos."),
    (
        "Quel est le chiffre d'affaires ?",
        {"revenue": 12400000},
        "Le chiffre d'affaires est de 12,4 M€.",
        "Le chiffre d'affaires est de 21,7 M€.",
    ),
    ("Quel est le taux ?", {"rate": 0.0375}, "Le taux est de 3,75 %.", "Le taux est de 4,25 %."),
    ("Quanto custa?", {"price": 3500}, "Custa 3,5 mil reais.", "Custa 4,8 mil reais."),
    ("订单多少钱？", {"items": [199, 358]}, "两件商品合计557元。", "两件商品分别为199元和358元，合计587元。"),
    (
        "订单号是多少？",
        {"order_id": "202403150012345678"},
        "您的订单号是202403150012345678。",
        "您的订单号是202403150012345679。",
    ),
    (
        "いつ届きますか？",
        {"eta": "2025-04-18", "fee": 880},
        "令和7年4月18日に届きます。送料は８８０円です。",
        "4月18日に届きます。送料は９９０円です。",
    ),
    ("税込価格は？10%です", {"price": 1980}, "税込で2,178円です。", "税込で2,378円です。"),
    ("매출은?", {"sales": 350000000}, "매출은 3억 5천만 원입니다.", "매출은 7억 2천만 원입니다."),
    ("Giá bao nhiêu?", {"price": 1250000}, "Giá là 1.250.000đ, tức 1,25 triệu đồng.", "Giá là 1.850.000đ."),
    (
        "Mikä on liikevaihto?",
        {"revenue": 3400000},
        "Liikevaihto on 3,4 miljoonaa euroa.",
        "Liikevaihto on 5,1 miljoonaa euroa.",
    ),
    (
        "Qual è il numero?",
        {"phone": "+390612345678", "price": 42},
        "Il numero è +39 06 1234 5678 e il costo è di 42 €.",
        None,
    ),
    (
        "What is the tracking number?",
        {"tracking": "9400111899223197428490"},
        "The tracking number is 9400 1118 9922 3197 4284 90.",
        "The tracking number is 9400111899223197428491.",
    ),
    ("Y a-t-il un spa ?", {"spa": False}, "Pas de spa.", None),
    ("Express?", {"express": False}, "Kein Express.", None),
    ("Ha il parking?", {"parking": False}, "Niente parking, purtroppo.", None),
    (
        "Was sagt die Richtlinie?",
        [{"id": 1, "text": "Items can be returned within 30 days of delivery."}],
        'Laut Richtlinie gilt: "Artikel können binnen 30 Tagen zurückgegeben werden" [1].',
        None,
    ),
    (
        "Was sagt die Richtlinie?",
        [{"id": 1, "text": "Items can be returned within 30 days."}],
        "Die Rückgabe ist binnen 30 Tagen möglich [1].",
        "Die Rückgabe ist binnen 30 Tagen möglich [4].",
    ),
    ("Оформите заказ", {"id": "ZK-55012"}, "Номер вашего заказа: ZK-55012.", "Номер вашего заказа: PR-90817."),
    ("Crie o pedido", {"id": 884213}, "O pedido nº 884213 foi criado.", "O pedido nº 884231 foi criado."),
    ("Was kostet der Liter?", {"price": 1.789}, "Der Liter kostet 1,789 €.", "Der Liter kostet 1,659 €."),
    ("¿Cuánto es entre cuatro personas?", {"total": 1530}, "Son 382,50 € por persona.", "Son 412,50 € por persona."),
    ("Combien ?", {"price": 12.5}, "Cela coûte 12€50.", "Cela coûte 17€90."),
    (
        "Quelle dette ?",
        {"debt": 3100000000000},
        "La dette atteint 3 100 milliards d'euros.",
        "La dette atteint 2 400 milliards d'euros.",
    ),
    ("Em 12 vezes?", {"total": 2398.8}, "Fica em 12x de R$ 199,90.", "Fica em 12x de R$ 219,90."),
    ("打八折后多少钱？", {"price": 450}, "打八折后是360元。", None),
    ("我要转两千五百元", {"ok": True, "fee": 5}, "已转账2500元，手续费5元。", "已转账3500元，手续费5元。"),
    ("多少钱？", {"price": 15000}, "价格是1万5。", None),
    ("予算は？", "予算は1,500万円です", "予算は15,000,000円です。", "予算は18,000,000円です。"),
    ("कितना?", {"amount": 12500000}, "कुल राशि 1.25 करोड़ रुपये है।", "कुल राशि 3.4 करोड़ रुपये है।"),
    (
        "注文は？",
        {"order": "ORD-100234"},
        "ご注文ＯＲＤー１００２３４は発送済みです。",
        "ご注文ORD-100243は発送済みです。",
    ),
    ("رقم الطلب؟", {"order": 778812}, "رقم الطلب هو ٧٧٨٨١٢.", "رقم الطلب هو ٧٧٨٨٢١."),
    ("¿Precio?", {"price": 1250000}, "El precio es de $1'250.000.", None),
    (
        "Prix HT avec TVA de 20 % ?",
        {"ttc": 1440},
        "Le prix hors taxes est de 1 200 €.",
        "Le prix hors taxes est de 1 310 €.",
    ),
    ("Receita?", {"receita": 2000000}, "A receita foi de R$ 2 mi.", None),
    (
        "Sendung?",
        {"tracking": "00340434161094042557"},
        "Ihre Sendungsnummer ist 00340434161094042557.",
        "Ihre Sendungsnummer ist 00340434161094042558.",
    ),
]


def story(request, result, answer):
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    return ScriptedRun(request).call("lookup", {}, text).say(answer)


@pytest.mark.parametrize(("asked", "result", "correct", "false"), ANSWERS, ids=range(len(ANSWERS)))
def test_only_the_false_answer_alarms(asked, result, correct, false):
    assert not story(asked, result, correct).alarms()
    assert false is None or story(asked, result, false).alarms()


def test_wording_that_cannot_be_read_is_listed():
    answer = "Ihre Bestellung hat leider kein Express."
    verdict = story("Express?", {"express": False}, answer).verdict()
    assert "grounding.contradicted" in {entry.rule for entry in verdict.not_checked}
    assert offrail.Grounder().check(answer, {"express": False}).verdict == "unchecked"
