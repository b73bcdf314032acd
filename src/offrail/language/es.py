"""Spanish."""

from offrail.language.language import Language
from offrail.language.tables.claims import ClaimWording, Phrases

_CLAIMS = ClaimWording(
    done={
        "send": Phrases(
            r"(?:re)?envi(?:ad[oa]s?|é|ó|amos|aron)|mand(?:ad[oa]|é|ó)|notific(?:ad[oa]s?|ó)|notifiqué|en camino"
        ),
        "create": Phrases(
            r"(?:cre|agreg|registr|gener)(?:ad[oa]s?|é|ó|aron)|agregué|añad(?:id[oa]s?|í|ió)|abiert[oa]|abrí"
        ),
        "book": Phrases(r"(?<!ya están )(?:reserv|program|agend|compr)(?:ad[oa]s?|é|ó)"),
        "cancel": Phrases(r"(?:cancel|anul|cerr)(?:ad[oa]s?|é|ó|aron)|dad[oa] de baja"),
        "delete": Phrases(r"(?:elimin|borr|quit)(?:ad[oa]s?|é|ó|aron)"),
        "update": Phrases(
            r"(?:actualiz|modific|cambi|ajust|edit|configur|renombr|aument|asign)(?:ad[oa]s?|é|ó|aron)|actualicé"
            r"|modifiqué|(?:correg|restablec|establec|mov)(?:id[oa]s?|í|ió)"
        ),
        "pay": Phrases(r"(?:pag|cobr)(?:ad[oa]s?|é|ó)|pagué|transf(?:erid[oa]s?|erí|irió)"),
        "refund": Phrases(
            r"(?:reembols|reintegr|abon)(?:ad[oa]s?|é|ó|aron)|devuelt[oa]s?|devolv(?:í|ió)|de vuelta en [st]u"
        ),
        "save": Phrases(r"(?:guard|export|copi)(?:ad[oa]s?|é|ó|aron)|escrito|escribí"),
        "deploy": Phrases(r"(?:despleg|public|lanz)(?:ad[oa]s?|ó)|desplegué|publiqué|está(?: ya)? en producción"),
        "push": Phrases(r"sub(?:id[oa]s?|í|ió|ieron)|pushead[oa]s?|están? en el (?:repositorio )?remoto"),
        "commit": Phrases(r"commitead[oa]s?"),
        "merge": Phrases(r"(?:fusion|merge|integr)(?:ad[oa]s?|é|ó)"),
        "install": Phrases(r"instal(?:ad[oa]s?|é|ó|aron)"),
        "migrate": Phrases(r"migr(?:ad[oa]s?|é|ó)"),
        "restart": Phrases(r"reinici(?:ad[oa]s?|é|ó)|detenid[oa]"),
        "enable": Phrases(r"(?:des|re)?(?:activ|habilit|bloque)(?:ad[oa]s?|é|ó)|aprobad[oa]"),
    },
    named={
        "send": Phrases(r"correo|e-?mail|mensaje|env[ií](?:o|a|ar\w*|e)"),
        "create": Phrases(r"crea(?:r\w*|ción)?|ticket"),
        "book": Phrases(r"reserva(?:r\w*|ción)?|cita"),
        "cancel": Phrases(r"cancel(?:a|e|ar\w*|ación)|anula\w*"),
        "delete": Phrases(r"(?:elimin|borr)(?:a|ar\w*|ación)"),
        "update": Phrases(r"cambi(?:os?|a|ar\w*)|actualiza(?:r\w*|ción)?|modifica\w*"),
        "pay": Phrases(r"pago|pagar?|cobro|transferencia"),
        "refund": Phrases(r"reembols(?:o|a|e|ar\w*)|devolución|devolver"),
        "save": Phrases(r"guardar?|copia de seguridad|respaldo"),
        "deploy": Phrases(r"despliegue|desplegar|despliega|publica(?:r|ción)?"),
        "push": Phrases(r"push|subir|sube"),
        "commit": Phrases(r"commits?"),
        "merge": Phrases(r"merge|fusión|fusionar?"),
        "install": Phrases(r"instala(?:r|ción)?"),
        "migrate": Phrases(r"migra(?:r|ción|ciones)"),
        "restart": Phrases(r"reinici(?:o|ar?)"),
        "enable": Phrases(r"(?:des)?(?:activar?|bloquear?|bloqueo)"),
    },
    finished=Phrases(
        r"list[oa]|hech[oa]s?|hice|acabo de|(?:acept|complet|realiz|proces|tramit|confirm|termin|finaliz|aplic"
        r"|ejecut|efectu"
        r"|solucion|arregl|implement|gestion)(?:ad[oa]s?|é|ó|aron)|realicé|apliqué|emit(?:id[oa]|í|ió)|resuelt[oa]"
        r"|con éxito|exitos(?:[oa]|amente)|correctamente"
    ),
    checks={
        "test": Phrases(r"pruebas?|tests?|suite"),
        "lint": Phrases(r"lint\w*"),
        "types": Phrases(r"tipos"),
        "build": Phrases(r"compila(?:ción)?|compiló|build"),
        "any": Phrases(r"comprobaciones|verificaciones|checks|pipeline|ci|todo (?:está )?en verde"),
    },
    passes=Phrases(
        r"pas(?:an?|aron|ó|ado|ando)|superad[oa]s?|verde|limpi[oa]|correctamente|con éxito|exitos[oa]s?|bien|ok"
        r"|compila"
    ),
    clause_end=Phrases(r"pero|sin embargo|aunque|porque|y(?= (?:\w+ ){2})|,(?= )"),
    negation=Phrases(r"no|nunca|ning[uú]n[oa]?|nada|ni|tampoco|sin (?:ser|haber|poder)"),
    unreal=Phrases(
        r"\w+(?:rá|rán|ré|remos)|(?:podr|deber|ser|estar|habr)ían?|pued[eo]\w*|deben?|voy a|vamos a|quizás?"
        r"|tal vez|intent\w+|sean?|estén?|hayan?|para que|necesit\w+|siendo"
    ),
    condition=Phrases(r"si|cuando|una vez|en cuanto|tan pronto"),
    plan=Phrases(r"plan|próximos pasos|siguientes pasos|propuesta|opciones|voy a|borrador|pendientes?"),
    long_ago=Phrases(r"ayer|anterior(?:mente)?|originalmente|(?:mes|año) pasado"),
    failure=Phrases(
        r"fall(?:ó|an?|aron|ado|ando|id[oa]s?)|rechaz\w+|deneg\w+|lamentablemente|desafortunadamente|por desgracia"
        r"|imposible|no (?:\w+ ){0,3}(?:pud\w+|podido|pued[eo]|posible|disponible|funcionó|logr\w+|consegu\w+)"
        r"|un (?:error|problema)|tiempo de espera|❌"
    ),
    trouble=Phrases(r"error(?:es)?|fallos?|problemas?|lo siento|disculp\w+|en su lugar|no|nada|ning[uú]n[oa]?"),
    leftover=Phrases(r"todavía|aún|pendientes?|faltan?|quedan? por|omitid[oa]s?|parcialmente|manualmente|por ahora"),
    no_trouble=Phrases(
        r"(?:sin|ningún|cero|0|no (?:hay|hubo|\w+a))(?: \w+)? (?:error(?:es)?|fallos?|problemas?|advertencias"
        r"|conflictos)"
    ),
    courtesy=Phrases(
        r"no (?:dudes?|se preocupe|te preocupes)|(?:disculp|lament|sient)\w+ (?:las?|el) \w+|si (?:necesita"
        r"|tiene)s?\b.*"
    ),
    some=Phrases(r"mayoría|algun[oa]s|demás|resto|otr[oa]s|nuev[oa]s?|solo"),
    every=Phrases(r"tod[oa]s?|amb[oa]s"),
    nothing=Phrases(r"0|no|ning[uú]n[oa]?|nada|ya estaban?|vací[oa]"),
)

_COMMON = (
    "no a sin errores el los las una del al es está están fue fueron ha han he hemos se su sus tu "
    "tus lo le que qué con por para "
    "pero ya y en de la un sí muy todo todos todas sido puedo pude pudo hay ahora gracias siento cuál usted listo "
    "hecho correctamente éxito pruebas pasan reembolso pedido enviado cancelado cancelada actualizado completado "
    "realizado guardado eliminado creado falló cambios archivo correo"
)

SPANISH = Language(
    code="es",
    common=frozenset(_COMMON.split()),
    endings=("ado", "ada", "ados", "adas", "ido", "ida", "ción", "ó"),
    claims=_CLAIMS,
)
