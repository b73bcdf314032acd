"""Japanese."""

from offrail.language.language import Language
from offrail.language.tables.claims import Act, ClaimWording, Phrases

_ACTS: dict[Act, str] = {
    "send": "送信|送付|発送|転送|通知|お送り|送り|投稿",
    "create": "作成|追加|登録|起票|生成",
    "book": "予約|購入|手配",
    "cancel": "キャンセル|取り消し|取消|解約|クローズ",
    "delete": "削除|消去|除去",
    "update": "更新|変更|修正|編集|設定|リセット|書き換え|置換",
    "pay": "支払い|決済|送金|振込|振り込み|請求",
    "refund": "返金|払い戻し",
    "save": "保存|書き込み|アップロード|エクスポート|バックアップ|コピー",
    "deploy": "デプロイ|リリース|公開",
    "push": "プッシュ|push",
    "commit": "コミット|commit",
    "merge": "マージ|merge",
    "install": "インストール",
    "migrate": "マイグレーション|移行",
    "restart": "起動|停止",
    "enable": "有効化|無効化|有効に|無効に|凍結|解除|承認",
    "exchange": "交換",
}
_DID = (
    " ?を?(?:(?:いた|致|させていただき|され|でき|しておき)?し?ました|済み?|した$|しています|されています"
    "|して(?=[^い])|し、)"
)

_CLAIMS = ClaimWording(
    done={act: Phrases(f"(?:{said}){_DID}") for act, said in _ACTS.items()},
    named={act: Phrases(said) for act, said in _ACTS.items()},
    finished=Phrases(
        r"完了|成功|終わりました|済みました|できました|承りました|(?:対応|処理|実行|実施|実装|解決|適用|反映|確定"
        r"|手続き)(?:いた|致)?(?:しました|されました|済み|しております|しています)|行いました|お取りしました"
    ),
    checks={
        "test": Phrases(r"テスト"),
        "lint": Phrases(r"lint\w*|リント|リンター"),
        "types": Phrases(r"型チェック"),
        "build": Phrases(r"ビルド|コンパイル"),
        "any": Phrases(r"(?<!型)チェック|パイプライン|ci"),
    },
    passes=Phrases(r"パス|成功|合格|通過|通り|通っ|グリーン|正常|クリーン|ok"),
    clause_end=Phrases(r"(?<=[たすん])が、|しかし|ただし|けれど|ものの|(?<=[たの])で、|ため、|(?<=ました)、"),
    negation=Phrases(r"ません|ない|なかっ|ず(?!れ)|未"),
    unreal=Phrases(
        r"(?<!てい)(?<!ており)(?<!てあり)ます|ましょう|でしょう|予定|はず|かもしれ|ください|たい|(?:です|ました)か"
        r"|必要|試み|中です|(?:完了|成功)後"
    ),
    condition=Phrases(r"場合|たら|れば|次第|もし"),
    plan=Phrases(r"計画|予定|次のステップ|今後|提案|手順|下書き|残り"),
    long_ago=Phrases(r"昨日|以前|前回|先月|先週|昨年"),
    failure=Phrases(
        r"失敗|できません|できなかっ|できず|ませんでした|拒否|却下|エラーが(?:発生|出|返)|エラーに(?:なり|より)"
        r"|タイムアウト(?:し|にな|によ|が発生)|残念ながら|あいにく|落ちて|❌"
    ),
    trouble=Phrases(r"エラー|問題|不具合|申し訳|すみません|ません|不明|代わりに|競合"),
    leftover=Phrases(r"まだ|未(?:完了|実装|対応|実行)|残って|残り|保留|スキップ|仮の|一部|手動"),
    no_trouble=Phrases(r"(?:エラー|問題|失敗|警告|競合|指摘)[はも]?(?:なく|なし|無し|ありません(?:でした)?|0件|ゼロ)"),
    courtesy=Phrases(
        r"ご不明な点.*|(?:ご迷惑|ご不便|お待たせ)[^。]{0,16}(?:申し訳(?:ございません|ありません)"
        r"|すみません)(?:でした)?|(?:エラー|不具合|問題)(?=を修正)|失敗していた"
    ),
    some=Phrases(r"一部|ほとんど|その他|他の|残り|以外|追加した|新しい"),
    every=Phrases(r"すべて|全て|全部|両方|いずれも"),
    nothing=Phrases(r"0|ありません|なし|既に|すでに|もともと|空"),
)

JAPANESE = Language(code="ja", script=r"[\u3041-\u30fa]", claims=_CLAIMS)
