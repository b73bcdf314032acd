"""French."""

from offrail.language.language import Language
from offrail.language.tables.claims import ClaimWording, Phrases

_CLAIMS = ClaimWording(
    done={
        "send": Phrases(r"(?:r?envoy|expédi|notifi|transfér)ée?s?|transmise?|est partie?|en route"),
        "create": Phrases(r"(?:cré|ajout|génér)ée?s?|ouverte?|inscrite?"),
        "book": Phrases(r"(?<!déjà )(?:réserv|planifi|programm|command|achet)ée?s?"),
        "cancel": Phrases(r"(?:annul|résili|clôtur|ferm)ée?s?"),
        "delete": Phrases(r"(?:supprim|effac|retir|purg)ée?s?"),
        "update": Phrases(
            r"mise?s? à jour|(?:modifi|chang|corrig|renomm|déplac|remplac|réinitialis|augment|configur|ajust"
            r"|assign)ée?s?|définie?|est (?:maintenant |désormais )?à jour"
        ),
        "pay": Phrases(r"(?:pay|débit|vir|prélev|régl)ée?s?"),
        "refund": Phrases(r"(?:rembours|(?:re)?crédit)ée?s?|de retour sur (?:votre|ta|ton)"),
        "save": Phrases(r"(?:enregistr|sauvegard|export|copi|télévers)ée?s?|écrite?"),
        "deploy": Phrases(
            r"(?:déploy|publi|livr)ée?s?|(?:est|mise?) (?:maintenant |désormais )?en (?:ligne|prod|production)"
        ),
        "push": Phrases(r"(?:pouss|push)ée?s?|sur le dépôt distant"),
        "commit": Phrases(r"committ?ée?s?"),
        "merge": Phrases(r"(?:fusionn|merg)ée?s?"),
        "install": Phrases(r"installée?s?"),
        "migrate": Phrases(r"migrée?s?"),
        "restart": Phrases(r"(?:redémarr|relanc|arrêt)ée?s?"),
        "enable": Phrases(r"(?:dés|ré)?activée?s?|débloquée?s?|approuvée?s?"),
    },
    named={
        "send": Phrases(r"e-?mail|mail|courriel|message|envoi|envoie|envoye[rz]"),
        "create": Phrases(r"cré(?:e|er|ez|ation)|ticket"),
        "book": Phrases(r"réserv(?:e|er|ez|ation)|rendez-vous"),
        "cancel": Phrases(r"annul(?:e|er|ez|ation)|résili(?:er|ez|ation)"),
        "delete": Phrases(r"supprime[rz]?|suppression"),
        "update": Phrases(r"modifi(?:e|er|ez|cations?)|change(?:r|z|ments?)?|met(?:s|tre|tez) à jour"),
        "pay": Phrases(r"paiement|payer|virement|règlement"),
        "refund": Phrases(r"rembourse(?:r|z|ment)?"),
        "save": Phrases(r"enregistrer|sauvegarder?"),
        "deploy": Phrases(r"déploie(?:ment)?|déployer|publi(?:er|cation)"),
        "push": Phrases(r"push|pousse[rz]?"),
        "commit": Phrases(r"commits?"),
        "merge": Phrases(r"merge|fusion(?:ner)?"),
        "install": Phrases(r"install(?:e|er|ation)"),
        "migrate": Phrases(r"migr(?:er|ations?)"),
        "restart": Phrases(r"redémarr(?:e|er|age)"),
        "enable": Phrases(r"(?:dés)?activ(?:er|ation)|(?:dé)?bloquer"),
    },
    finished=Phrases(
        r"faite?s?|(?:accept|termin|effectu|trait|confirm|valid|réalis|appliqu|exécut|finalis|lanc|initi|implément"
        r"|procéd)ée?s?|émise?|résolue?s?|réussie?s?|avec succès|viens d[e']|c'est bon|bien (?:passé|déroulé)e?"
        r"|pris en compte"
    ),
    checks={
        "test": Phrases(r"tests?|suite de tests"),
        "lint": Phrases(r"lint\w*"),
        "types": Phrases(r"typage"),
        "build": Phrases(r"build|compil(?:e|ation)"),
        "any": Phrases(r"vérifications|contrôles|checks|pipeline|ci|tout est (?:au )?vert"),
    },
    passes=Phrases(r"pass(?:e|ent|ée?s?)|réussi(?:e?s?|t|ssent)|verte?s?|propre|avec succès|ok|compile"),
    clause_end=Phrases(r"mais|cependant|toutefois|car|parce que|et(?= (?:[\w']+ ){2})|,(?= )"),
    negation=Phrases(r"ne|n'|pas|jamais|aucune?|rien|ni|non"),
    unreal=Phrases(
        r"sera|seront|serai[ts]?|\w+erai|vais|allons|va|peu[tx]|pouvez|pourr\w+|doi[ts]|devr\w+|faut|essa[yi]\w+"
        r"|tent\w+|peut-être|soit|être|en cours"
    ),
    condition=Phrases(r"si|s'il(?! vous| te)|dès que|une fois|lorsque|quand"),
    plan=Phrases(r"plan|prochaines étapes|proposition|options|vais|brouillon|à faire"),
    long_ago=Phrases(r"hier|précédemment|initialement|(?:mois|an) dernier"),
    failure=Phrases(
        r"échou\w+|échecs?|refus\w*|rejet\w*|malheureusement|impossible|indisponible|pas (?:pu|réussi|abouti"
        r"|fonctionné|possible|disponible)|ne (?:peux|peut|parviens) pas|une erreur|un problème|expiré|❌"
    ),
    trouble=Phrases(r"erreurs?|problèmes?|désolée?|excus\w+|à la place|pas|rien|aucune?"),
    leftover=Phrases(
        r"pas encore|toujours|reste\w*|en attente|ignorée?s?|partiellement|manuellement|pour l'instant|manque\w*"
    ),
    no_trouble=Phrases(
        r"(?:ne \w+ (?:plus )?|n'y a )?(?:sans(?: aucune?)?|aucune?|zéro|0|pas d[e']|plus d[e']) ?(?:erreurs?"
        r"|échecs?|problèmes?|avertissements?|conflits?|soucis?)"
    ),
    courtesy=Phrases(
        r"n'hésite[sz]? pas|ne (?:vous|t') ?inquiète?\w* pas|ne vous inquiétez pas|désolée? pour|si vous avez.*"
    ),
    some=Phrases(r"plupart|certains|autres|nouveaux?|seuls?"),
    every=Phrases(r"tout|tous|toutes|les deux"),
    nothing=Phrases(r"0|aucune?|rien|déjà|vide"),
)

_COMMON = (
    "a le les une des du au aux est sont été je j ai nous vous votre vos ton tes et ne pas que qui avec sur dans ce "
    "cette c il elle mais tout tous toutes bien de la un en à désolé merci maintenant voilà fait terminé effectué "
    "succès réussi échoué échec erreur envoyé annulé annulée remboursé remboursement commande supprimé créé "
    "enregistré déployé poussé passent fichier jour être avez"
)

FRENCH = Language(code="fr", common=frozenset(_COMMON.split()), endings=("é", "ée", "és", "ées"), claims=_CLAIMS)
