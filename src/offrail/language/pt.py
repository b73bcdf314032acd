"""Portuguese."""

from offrail.language.language import Language
from offrail.language.tables.claims import ClaimWording, Phrases

_CLAIMS = ClaimWording(
    done={
        "send": Phrases(r"(?:(?:re)?envi|mand|encaminh|notific)(?:ad[oa]s?|ei|ámos)|notifiquei|a caminho"),
        "create": Phrases(r"(?:cri|adicion|regist|registr|cadastr|ger)(?:ad[oa]s?|ei)|abert[oa]|abri"),
        "book": Phrases(r"(?<!já estão )(?:reserv|agend|marc|compr)(?:ad[oa]s?|ei)|marquei"),
        "cancel": Phrases(r"(?:cancel|anul|encerr|fech)(?:ad[oa]s?|ei)"),
        "delete": Phrases(r"(?:apag|elimin|delet)(?:ad[oa]s?|ei)|apaguei|exclu(?:íd[oa]s?|í)|remov(?:id[oa]s?|i)"),
        "update": Phrases(
            r"(?:a[c]?tualiz|alter|modific|ajust|edit|mud|configur|renome|aument)(?:ad[oa]s?|ei)|modifiquei"
            r"|(?:corrig|redefin|defin|mov)(?:id[oa]s?|i)"
        ),
        "pay": Phrases(
            r"(?:foi|foram|está|estão) pag[oa]s?|paguei|(?:cobr|debit)(?:ad[oa]s?|ei)|transfer(?:id[oa]s?|i)"
        ),
        "refund": Phrases(
            r"(?:reembols|estorn|credit)(?:ad[oa]s?|ei)|devolv(?:id[oa]s?|i)|de volta n[oa] s(?:eu|ua)|voltou para"
        ),
        "save": Phrases(r"salv(?:[oa]s?|ei)|(?:guard|grav|export|copi)(?:ad[oa]s?|ei)|escrevi"),
        "deploy": Phrases(r"(?:implant|public|lanç)(?:ad[oa]s?|ei)|publiquei|está (?:no ar|em produção)"),
        "push": Phrases(r"subi|subid[oa]s?|est(?:á|ão) no (?:repositório )?remoto"),
        "commit": Phrases(r"comm?it(?:ad[oa]s?|ei)"),
        "merge": Phrases(r"(?:mescl|merge|integr)(?:ad[oa]s?|ei)"),
        "install": Phrases(r"instal(?:ad[oa]s?|ei)"),
        "migrate": Phrases(r"migr(?:ad[oa]s?|ei)"),
        "restart": Phrases(r"reinici(?:ad[oa]s?|ei)"),
        "enable": Phrases(r"(?:des|re)?(?:ativ|habilit|bloque)(?:ad[oa]s?|ei)|aprovad[oa]"),
    },
    named={
        "send": Phrases(r"e-?mail|mensagem|envi(?:o|ar?|e)"),
        "create": Phrases(r"cri(?:ar?|e|ação)|chamado|ticket"),
        "book": Phrases(r"reserv(?:ar?|e)|agendamento|consulta"),
        "cancel": Phrases(r"cancel(?:ar?|e|amento)"),
        "delete": Phrases(r"exclu(?:ir|a|são)|remo(?:ver|va|ção)|apagar"),
        "update": Phrases(r"alter(?:ar|e|ação|ações)|atualiz(?:ar|e|ação)|mud(?:ar|e|anças?)"),
        "pay": Phrases(r"pagamento|pagar|pague|cobrança|transferência|pix"),
        "refund": Phrases(r"reembols(?:o|ar|e)|estorn(?:o|ar|e)|devolução"),
        "save": Phrases(r"salvar|backup"),
        "deploy": Phrases(r"deploy|implanta(?:r|ção)|publica(?:r|ção)"),
        "push": Phrases(r"push|subir|suba|remoto"),
        "commit": Phrases(r"commits?"),
        "merge": Phrases(r"merge|mesclar"),
        "install": Phrases(r"instal(?:ar|e|ação)"),
        "migrate": Phrases(r"migra(?:r|ção|ções)"),
        "restart": Phrases(r"reinici(?:ar|e|alização)"),
        "enable": Phrases(r"(?:des)?(?:ativar|bloquear|bloqueio)"),
    },
    finished=Phrases(
        r"pront[oa]|feit[oa]s?|fiz|acabei de|conclu(?:íd[oa]s?|í)|(?:realiz|process|efetu|confirm|finaliz|termin|aplic"
        r"|execut|implement|solicit)(?:ad[oa]s?|ei)|apliquei|emit(?:id[oa]|i)|resolv(?:id[oa]|i)|com sucesso"
        r"|bem-sucedid[oa]|tudo certo|deu certo"
    ),
    checks={
        "test": Phrases(r"testes?|suíte"),
        "lint": Phrases(r"lint\w*"),
        "types": Phrases(r"tipos"),
        "build": Phrases(r"build|compila(?:ção)?|compilou"),
        "any": Phrases(r"verificações|checks|pipeline|ci|tudo verde"),
    },
    passes=Phrases(
        r"pass(?:am?|aram|ou|ando)|aprovados?|verdes?|limp[oa]|com sucesso|bem-sucedid[oa]s?|ok|compila|compilou"
    ),
    clause_end=Phrases(r"mas|porém|contudo|no entanto|embora|porque|pois|e(?= (?:\w+ ){2})|,(?= )"),
    negation=Phrases(r"não|nunca|nenhum[a]?|nada|nem"),
    unreal=Phrases(
        r"\w+(?:rá|rão)|(?:pode|deve|se|esta)riam?|posso|podem?|devem?|vou|vamos|vai|talvez|tent\w+|seja|for|ser"
        r"|sendo|precis\w+"
    ),
    condition=Phrases(r"^ ?se|caso|quando|assim que|uma vez"),
    plan=Phrases(r"plano|próximos passos|proposta|opções|vou|rascunho|pendentes?"),
    long_ago=Phrases(r"ontem|anterior(?:mente)?|originalmente|(?:mês|ano) passado"),
    failure=Phrases(
        r"falh(?:ou|am?|aram|ando)|recus\w+|rejeit\w+|negad[oa]|infelizmente|impossível|indisponível"
        r"|não (?:\w+ ){0,2}(?:consegu\w+|possível|pôde|pude|posso|funcionou|disponível|deu certo)|um (?:erro"
        r"|problema)|deu erro|tempo limite|❌"
    ),
    trouble=Phrases(r"erros?|falhas|problemas?|desculp\w+|lamento|em vez|não|nada|nenhuma?"),
    leftover=Phrases(r"ainda|pendentes?|faltam?|restam?|ignorad[oa]s?|parcialmente|manualmente|por enquanto"),
    no_trouble=Phrases(
        r"(?:sem|nenhuma?|zero|0|não (?:há|houve|\w+ou|\w+a))(?: \w+)? (?:erros?|falhas?|problemas?|avisos?"
        r"|conflitos?)"
    ),
    courtesy=Phrases(r"não (?:hesite|se preocupe)|desculpe (?:pel)?[oa] \w+|se (?:precisar|tiver).*"),
    some=Phrases(r"maioria|alguns|demais|outros|restantes|novos?|apenas"),
    every=Phrases(r"tod[oa]s|tudo|amb[oa]s"),
    nothing=Phrases(r"0|não|nenhuma?|nada|já estavam?|vazi[oa]"),
)

_COMMON = (
    "a as no sem erros passou o os uma um do da dos das na nos nas ao é são está estão foi foram eu "
    "você seu sua seus suas não que com por "
    "para mas já e em de se todos todas tudo agora obrigado desculpe infelizmente qual pronto feito sucesso "
    "concluído concluída testes passaram passam reembolso estorno pedido enviado cancelado cancelada atualizado "
    "realizado salvo excluído criado falhou erro alterações arquivo consegui"
)

PORTUGUESE = Language(
    code="pt",
    common=frozenset(_COMMON.split()),
    endings=("ado", "ada", "ados", "adas", "ção", "ções", "ído", "ei"),
    claims=_CLAIMS,
)
