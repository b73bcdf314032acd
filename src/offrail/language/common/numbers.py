"""The words that stand beside figures and identifiers in many languages, in lower case.

A figure is read without knowing the language around it, so a word with two meanings is listed under both.
"""

import re
from functools import cache

from msgspec.structs import replace

from offrail.language.en.numbers import NUMBERS
from offrail.language.tables.numbers import NumberWording


def _by_word(listed: dict[float, str]) -> dict[str, tuple[float, ...]]:
    found: dict[str, tuple[float, ...]] = {}
    for value, words in listed.items():
        for word in words.split():
            found[word] = (*found.get(word, ()), value)
    return found


# Where a word has two values, the likelier comes first.
SCALES = _by_word(
    {
        1e3: "thousand tausend tsd mil mille mila duizend tusen tusind tuhatta tys tysięcy tysiące tisíc ezer bin ribu"
        " rb nghìn ngàn тыс тысяч тысячи тысяча тис тисяч ألف آلاف هزار हज़ार हजार אלף พัน 千 천",
        1e4: "万 萬 만 หมื่น",
        1e5: "lakh lakhs lac लाख লাখ แสน 十万",
        1e6: "million millions millionen mio mill mil millón millon millones milhão milhões milione milioni mln miljoen"
        " miljon miljoner millioner miljoonaa milion miliony milionów milionu milionů milioane millió milyon juta jt"
        " triệu εκατ εκατομμύρια млн миллион миллиона миллионов мільйона мільйонів مليون ملايين میلیون מיליון ล้าน"
        " 百万 百萬 백만",
        1e7: "crore crores करोड़ কোটি 千万 千萬 천만",
        1e8: "亿 億 억",
        1e9: "billion milliard milliards milliarde milliarden mrd md mds mld miljard miljarder milliarder miliardo"
        " miliardi miliard miliarda milyar miliar bilhão bilhões tỷ млрд миллиард миллиарда миллиардов مليار 十亿",
        1e12: "trillion billion billionen billón billones bilião biliões trilhão trilhões triliun трлн 兆 万亿 조",
        1.0: "bin rb md mill lac",  # also ordinary words
    }
)
MULTIPLIES_SCALE = ("mil",)  # "mil millones"
BEFORE_CURRENCY = ("de ", "d'", "d’", "di ", "of ")  # "2 millions d'euros"
PERCENT = frozenset(
    ["percent", "per cent", "prozent", "por ciento", "por cento", "pour cent", "per cento", "procent", "процентов"]
) | {"процента", "パーセント", "퍼센트"}
PERCENT_BEFORE = ("%", "百分之", "yüzde ")
CURRENCIES = frozenset(
    "dollar dollars dólar dólares dollari euro euros pounds pfund libras franken francs pesos reais yen yuan rupees"  # noqa: SIM905
    " rupiah kr kronor kroner zł złotych kč lei tl đồng đ ευρώ eurų euroa euró"
    " руб рублей рубля рубль грн долларов евро ريال درهم جنيه"
    " دولار تومان रुपये रुपए টাকা บาท 元 块 塊 圆 円 美元 欧元 日元 港元 英镑 ドル ユーロ 원 달러".split()
)
CURRENCIES_BEFORE = ("Rp", "Rp ", "Rs", "Rs ", "Rs.", "Rs. ", "RM", "RM ", "kr ", "kr. ", "Fr. ")

HAN_DIGITS = {char: value for value, chars in enumerate(("〇零", "一", "二两兩", *"三四五六七八九")) for char in chars}
HAN_UNITS = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8, "兆": 10**12}
HAN_UNITS |= {"십": 10, "백": 100, "천": 1000, "만": 10**4, "억": 10**8, "조": 10**12}
HAN_PRICE_SHARE = "折"  # "八折" is eight tenths of a price
HAN_COUNTERS = ("千克", "千米", "千瓦", "千卡", "兆字", "兆瓦", "만에", "만큼", "조각")  # these only open like a scale

_COUNTS = _by_word(
    {
        2: "zwei beide beiden dos ambos ambas deux dois duas due twee två dwa dwie два две двух iki dua hälfte mitad"
        " moitié metade 半",
        3: "drei tres trois três tre drie trzy три трёх üç tiga",
        4: "vier cuatro quatre quatro quattro fyra cztery четыре dört empat",
        5: "fünf cinco cinq cinque vijf fem pięć пять beş lima",
        6: "sechs seis sei zes sześć шесть altı enam",
        7: "sieben siete sept sete sette zeven sju siedem семь woche semana semaine",
        8: "acht ocho huit oito otto åtta osiem восемь",
        9: "neun nueve neuf nove negen nio девять",
        10: "zehn diez dix dez dieci tien tio десять",
        12: "zwölf doce douze doze dodici jahr jährlich monat monatlich año anual mes mensual annuel mois"
        " mensuel ano mês mensal anno год",
    }
)

_ESTIMATE_BEFORE = (
    r"(?:\b(?:etwa|rund|ca\.?|circa|zirka|ungefähr|knapp|fast|gut|über|unter|als|aproximadamente|aprox\.?|unos|unas"
    r"|casi|quase|(?:cerca|alrededor|más|menos|mais|près|plus|moins|torno) de|environ|presque|quasi|oltre|ongeveer"
    r"|ruim|bijna|cirka|ungefär|omkring|noin|około|ponad|přibližně|asi|yaklaşık|sekitar|khoảng|hơn|около|примерно"
    r"|почти|более|близько|περίπου)|[约約近超逾약~≈]|大概|超过|およそ|حوالي|نحو|حدود|लगभग|ประมาณ)[为為是]?[\s*]*\Z"
)
_ESTIMATE_AFTER = r"\s?(?:左右|上下|多|余|ほど|くらい|ぐらい|程度|前後|以上|弱|強|정도|가량)"
_DATE_AFTER = (
    r"\s?[年月日号號時时点點分년월일시분h](?![a-z])"
    r"|(?:\.|º|er|e)?\s(?:de |di |tháng )?(?:uhr|jan|jän|feb|fév|fev|mär|mar|a[pbv]r"
    r"|ma[iyj]|mei|mag|maa|ju[nli]|aug|ago|aoû|sep|set|o[ckt]t|out|nov|de[czs]|déc|dic|ene|gen|giu|lug|янв|фев|мар|апр"
    r"|мая|июн|июл|авг|сен|окт|ноя|дек)"
)
_GUESS = (
    r"\b(?:normalerweise|üblich|beispiel|empfehl|falls\b|wenn\b|könnte|normalmente|ejemplo|exemplo|recom[ie]|podría"
    r"|généralement|exemple|pourrait|обычно|например)|通常|一般|例如|建议|如果|例えば|おすすめ"
)
_TOTAL = (
    r"\b(?:insgesamt|gesamt\w*|zusammen|summe|total\w*|totaal|suma|soma|razem|łącznie|toplam|итого|всего)\b"
    r"|合計|合计|总计|總計|总共|一共|共计|総額|总额|합계"
)
_ID_LEAD = (
    r"(?:\b(?:\w*(?:nummer|numer|code)|id|nr|n[º°]|no|n[uú]m[eé]ro|nomor|numaras\w+|c[oó]digo|codice|kod\w?|mã"
    r"|r[eé]f[eé]ren\w+|identifi\w+|kennung|ticket|bestellung|buchung|auftrag|rechnung|vorgang|pedido|reserva|factura"
    r"|fatura|localizador|protocolo|commande|réservation|facture|dossier|ordine|prenotazione|номер\w*|код\w*|заказ\w*)\b"
    r"(?: [^\W\d]{1,16}(?:['’][^\W\d]{1,16})?){0,5}"
    r"|(?:[号號码碼单單]|コード|id|번호|코드)[はがの为為是는은]?|رقم(?: \w+){0,3}|(?:संख्या|नंबर))"
    r"[\s.:*`\"'(#«「“„№—–-]*\Z"
)
_NUMERIC_ID = (
    r"(?:nummer|\bnr|\bn[º°]|n[uú]m[eé]ro d[eoau] \w+|номер \w+|[号號]码?|番号|번호|id)"
    r"(?: lautet| ist| es| est| é|[はが为為是는은])?[\s.:*`#]{0,6}\Z"
)
_EXAMPLE = (
    r"z\. ?b\.|beispiel|ejemplo|exempl[eo]|esempio|bijvoorbeeld|p\. ?e[jx]\.|format|например|例|比如|如|格式|形式|예:"
)


@cache
def beyond_english() -> NumberWording:
    """The wording for an answer in any other language. It is compiled when the first such answer needs it."""

    def also(english: re.Pattern[str], more: str) -> re.Pattern[str]:
        return re.compile(f"{english.pattern}|{more}", re.IGNORECASE)

    return replace(
        NUMBERS,
        total=also(NUMBERS.total, _TOTAL),
        total_cues=(),
        total_after=also(NUMBERS.total_after, r"[*\s]{0,4}(?:insgesamt|zusammen|(?:en|no|au|em) total)"),
        temperature=also(NUMBERS.temperature, r"\s?(?:°|℉|℃|gra[du]|degré|度|град)"),
        unnamed_units=(7, 12, 24, 60, 1e3, 1e6, 1e9),
        introduces_total=(*NUMBERS.introduces_total, "：", " de", "は", "为", "是"),
        quantities=NUMBERS.quantities | {word: int(values[0]) for word, values in _COUNTS.items()},
        deductions=None,
        alternatives=None,
        estimate_before=also(NUMBERS.estimate_before, _ESTIMATE_BEFORE),
        estimate_after=also(NUMBERS.estimate_after, _ESTIMATE_AFTER),
        guess=also(NUMBERS.guess, _GUESS),
        month=also(NUMBERS.month, r"(?:ปี|พ\.ศ\.) ?[0-9]"),
        clock_or_date=also(NUMBERS.clock_or_date, _DATE_AFTER),
        id_lead=also(NUMBERS.id_lead, _ID_LEAD),
        numeric_id=also(NUMBERS.numeric_id, _NUMERIC_ID),
        example=also(NUMBERS.example, _EXAMPLE),
    )
