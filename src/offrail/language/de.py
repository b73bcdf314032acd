"""German."""

from offrail.language.language import Language
from offrail.language.tables.claims import ClaimWording, Phrases

_CLAIMS = ClaimWording(
    done={
        "send": Phrases(
            r"(?:ge|ver)(?:sendet|sandt|schickt)|(?:ab|raus|zu)ge(?:schickt|sendet|gangen)|weitergeleitet"
            r"|benachrichtigt|zugestellt|informiert|ist (?:jetzt )?(?:raus|unterwegs)"
        ),
        "create": Phrases(
            r"erstellt|angelegt|hinzugefügt|eingetragen|eröffnet|registriert|ergänzt|eingerichtet|eingefügt"
        ),
        "book": Phrases(r"(?<!bereits )(?<!schon )(?:(?:um)?gebucht|reserviert)|bestellt|vereinbart|eingeplant"),
        "cancel": Phrases(r"storniert|gekündigt|abgesagt|widerrufen|geschlossen"),
        "delete": Phrases(r"gelöscht|entfernt|bereinigt|geleert"),
        "update": Phrases(
            r"aktualisiert|geändert|angepasst|(?:zurück)?gesetzt|umgestellt|umbenannt|verschoben|erhöht|gesenkt"
            r"|korrigiert|bearbeitet|ersetzt|zugewiesen"
        ),
        "pay": Phrases(r"bezahlt|überwiesen|abgebucht|belastet|beglichen"),
        "refund": Phrases(
            r"(?:zurück|rück)?erstattet|gutgeschrieben|zurück(?:gezahlt|gebucht|überwiesen)|wieder auf (?:ihre"
            r"|deine)[mr] (?:konto|karte)"
        ),
        "save": Phrases(r"gespeichert|gesichert|hochgeladen|exportiert|geschrieben|kopiert|hinterlegt"),
        "deploy": Phrases(
            r"(?:ge)?deploye?[td]|ausgerollt|veröffentlicht|bereitgestellt|ausgeliefert|ist (?:jetzt "
            r"|nun )?(?:live|online|produktiv)"
        ),
        "push": Phrases(r"gepushe?[td]"),
        "commit": Phrases(r"(?:ge)?committe[td]|eingecheckt"),
        "merge": Phrases(r"gemerge?[td]|zusammengeführt"),
        "install": Phrases(r"installiert"),
        "migrate": Phrases(r"migriert"),
        "restart": Phrases(r"gestartet|gestoppt|läuft wieder"),
        "enable": Phrases(r"(?:de|re)?aktiviert|(?:ge|ent)sperrt|freigeschaltet|freigegeben|genehmigt"),
        "exchange": Phrases(r"umgetauscht"),
    },
    named={
        "send": Phrases(r"e-?mails?|mail|nachricht|versand|(?:ver)?senden?|(?:ver)?schicken?"),
        "create": Phrases(r"erstell(?:en?|ung)|anlegen|ticket"),
        "book": Phrases(r"(?:um)?buch(?:en?|ung)|reservier(?:en?|ung)|termin"),
        "cancel": Phrases(r"storn\w+|kündig\w+"),
        "delete": Phrases(r"lösch(?:en?|ung)|entfernen?"),
        "update": Phrases(r"änder(?:n|e|ung|ungen)|aktualisier(?:en?|ung)|anpass(?:en|ung)"),
        "pay": Phrases(r"(?:be)?zahl(?:en|ung)|überweis(?:en?|ung)"),
        "refund": Phrases(r"(?:rück)?erstatt(?:en?|ung)|rückzahlung|gutschrift"),
        "save": Phrases(r"speicher[ne]|sicherung|backup|upload|export"),
        "deploy": Phrases(r"deploy(?:ment|en?)?|rollout|release|veröffentlich(?:en?|ung)"),
        "push": Phrases(r"push(?:en?)?"),
        "commit": Phrases(r"commit(?:s|ten?)?"),
        "merge": Phrases(r"merge?n?"),
        "install": Phrases(r"install(?:ation|ieren?)"),
        "migrate": Phrases(r"migr(?:ation(?:en)?|ieren?)"),
        "restart": Phrases(r"neustart|starten?"),
        "enable": Phrases(r"(?:ent)?sperr(?:en?|ung)|(?:de)?aktivier(?:en|ung)"),
    },
    finished=Phrases(
        r"angenommen|erledigt|fertig|abgeschlossen|erfolgreich|veranlasst|durchgeführt|ausgeführt|bestätigt|eingeleitet"
        r"|verarbeitet|umgesetzt|behoben|implementiert|geklappt|vorgenommen|angestoßen|eingespielt|angewendet"
        r"|ist (?:jetzt )?durch|erfolgt(?=\W*$)|(?<=ung )steht"
    ),
    checks={
        "test": Phrases(r"\w*tests?|testsuite|testfälle|testlauf"),
        "lint": Phrases(r"lint\w*"),
        "types": Phrases(r"typprüfung|typecheck"),
        "build": Phrases(r"build|baut|kompilier\w+"),
        "any": Phrases(r"checks|prüfungen|pipeline|ci|alles grün"),
    },
    passes=Phrases(
        r"best(?:anden|ehen|eht)|grün|erfolgreich|sauber|durchgelaufen|(?:laufen|läuft|liefen|lief|gehen"
        r"|geht)(?: \w+){0,3} durch|in ordnung|ok|kompiliert"
    ),
    clause_end=Phrases(r"aber|jedoch|allerdings|sondern|weil|obwohl|und(?= (?:\w+ ){2})|,(?= )"),
    negation=Phrases(r"nicht|nichts|kein\w*|nie|niemals|weder"),
    unreal=Phrases(
        r"wird|werden|werde|würden?|wäre|soll\w*|kann|können|kannst|könnten?|muss|müssen|möchten?|vielleicht"
        r"|vermutlich|wahrscheinlich|versuch\w*|ob|damit|bevor|bitte"
    ),
    condition=Phrases(r"wenn|falls|sobald|sofern"),
    plan=Phrases(r"plan|nächste schritte|vorschlag|optionen|werde|würde|entwurf|offen"),
    long_ago=Phrases(r"gestern|damals|ursprünglich|zuvor|letzten?"),
    failure=Phrases(
        r"fehlgeschlagen|fehl|gescheitert|scheiter\w+|abgelehnt|verweigert|abgewiesen|zurückgewiesen|abgebrochen"
        r"|leider|konnten?(?: \S+){0,8} nicht|nicht (?:möglich|erreichbar|verfügbar|geklappt|funktioniert"
        r"|erfolgreich)|zeitüberschreitung|fehler aufgetreten|einen fehler|rot|❌"
    ),
    trouble=Phrases(r"\w*fehler\w*|problem\w*|entschuldig\w+|tut mir leid|unklar|stattdessen|nicht|nichts|kein\w*"),
    leftover=Phrases(
        r"noch (?:nicht|offen|zu)|ausstehend|offen|übersprungen|platzhalter|fehlt|fehlen|teilweise|manuell|vorerst"
    ),
    no_trouble=Phrases(
        r"(?:ohne|keine?|0)(?: \w+)? (?:\w*fehler\w*|problem\w*|warnungen|beanstandungen|konflikte)|fehlerfrei"
        r"|problemlos"
    ),
    courtesy=Phrases(
        r"keine sorge|zögern sie nicht|entschuldigen sie (?:bitte )?die \w+|fehler(?=(?: \S+){0,3} behoben)"
    ),
    some=Phrases(r"meisten|einige|übrigen|anderen|restlichen|neuen?|nur"),
    every=Phrases(r"alle|alles|beide|sämtliche"),
    nothing=Phrases(r"0|kein\w*|nichts|bereits|schon|ohnehin|leer"),
)

_COMMON = (
    "die an raus der das und ist nicht ich sie wir ein eine einen einem einer wurde wurden habe "
    "haben hat sind für mit auf von "
    "zu zum zur dem den im ihr ihre ihren ihrem dein deine bitte danke leider kein keine keinen noch auch aber oder "
    "wird werden kann konnte jetzt nun alle alles wie bei nach aus sich es erledigt fertig erfolgreich "
    "abgeschlossen bestanden fehlgeschlagen fehler gesendet verschickt storniert gebucht erstattet gespeichert "
    "aktualisiert gelöscht erstellt gepusht committet geändert behoben grün läuft laufen"
)

GERMAN = Language(code="de", common=frozenset(_COMMON.split()), endings=("ung", "ungen", "iert"), claims=_CLAIMS)
