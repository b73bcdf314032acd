"""Chinese."""

from offrail.language.language import Language
from offrail.language.tables.claims import Act, ClaimWording, Phrases

_ACTS: dict[Act, str] = {
    "send": "发送|發送|发出|发给|寄出|通知|转发|发货",
    "create": "创建|創建|建立|新建|添加|新增|生成|注册",
    "book": "预订|預訂|预定|预约|預約|订好|下单|购买",
    "cancel": "取消|撤销|退订|关闭",
    "delete": "删除|刪除|移除|清除|清理|清空",
    "update": "更新|修改|更改|改为|改成|调整|设置|设为|設定|重置|重命名|替换|变更",
    "pay": "支付|付款|扣款|转账|轉帳",
    "refund": "退款|退回|退还|退還|退费",
    "save": "保存|儲存|写入|上传|导出|备份|复制",
    "deploy": "部署|发布|發布|上线",
    "push": "推送|推到|push",
    "commit": "提交|commit",
    "merge": "合并|合併|merge",
    "install": "安装|安裝",
    "migrate": "迁移|遷移",
    "restart": "重启|重啟|启动|停止",
    "enable": "启用|开启|禁用|停用|冻结|解锁|激活|开通",
    "exchange": "换货",
}

_CLAIMS = ClaimWording(
    done={
        act: Phrases(rf"(?:已|成功).{{0,40}}?(?:{said})|(?:{said}) ?(?:成功|完成|完毕|[好去来]?了)")
        for act, said in _ACTS.items()
    },
    named={act: Phrases(said) for act, said in _ACTS.items()},
    finished=Phrases(
        r"完成|成功|搞定|办妥|办好|弄好|好了|完毕|已(?:经|經)?(?:为您|為您|帮您|帮你)?(?:处理|處理|办理|确认|確認"
        r"|解决|修复|修復|生效|执行|实现|受理|发起|到账|提交)"
    ),
    checks={
        "test": Phrases(r"测试|測試|用例"),
        "lint": Phrases(r"lint\w*|代码检查|静态检查"),
        "types": Phrases(r"类型检查"),
        "build": Phrases(r"构建|構建|编译|編譯|build"),
        "any": Phrases(r"(?<!类型)(?<!代码)(?<!静态)检查|檢查|流水线|ci"),
    },
    passes=Phrases(r"通过|通過|成功|全绿|绿色|正常|跑通|干净|ok"),
    clause_end=Phrases(r"，|、?但是?|不过|不過|然而|可是|因为|并且|,(?= )"),
    negation=Phrases(r"未|没|沒|不(?!过|過|久|错)|无法|無法|尚"),
    unreal=Phrases(
        r"将(?:会|在|于|被)|將(?:會|在|於)|会|會|可以|可能|应该|應該|需要|请|請|正在|准备|打算|计划|尝试|嘗試|是否"
        r"|稍后|吗|嗎|才能|即可|(?:完成|成功|通过)[后後]"
    ),
    condition=Phrases(r"如果|若|一旦|假如|只要"),
    plan=Phrases(r"计划|計劃|下一步|后续|方案|建议|待办|草稿|将会"),
    long_ago=Phrases(r"昨天|之前|此前|上次|上个月|去年"),
    failure=Phrases(
        r"失败|失敗|未能|无法|無法|没能|沒能|不能|[未不]成功|没有?成功|未通[过過]|没有?通过|订满|订完|售罄|拒绝"
        r"|拒絕|被拒|出错"
        r"|报错|出现了?错误|发生了?错误|超时(?!时间|设置|配置|值|参数|为|改)|逾時|遗憾|不可用|❌"
    ),
    trouble=Phrases(r"错误|錯誤|问题|問題|异常|抱歉|对不起|未|没|沒|冲突"),
    leftover=Phrases(r"尚未|还没|還沒|还未|仍|还需|待处理|待办|剩余|剩下|跳过|占位|部分|手动|暂时|暂未"),
    no_trouble=Phrases(
        r"(?:没有|沒有|无|無|未发现|未出现|零|0 ?个)(?:任何|发现)?(?: ?[a-z]+ ?)?(?:错误|錯誤|失败|失敗|问题|問題"
        r"|警告|报错|冲突|异常)"
    ),
    courtesy=Phrases(
        r"(?:如|若)(?:果)?(?:您|你)?(?:还)?有.*|不用担心|不客气|抱歉[让给].{0,8}|(?<=修复了)[^，]{0,12}(?:错误"
        r"|问题|失败)"
    ),
    some=Phrases(r"大部分|部分|其余|其他|其它|新增的?|多数"),
    every=Phrases(r"全部|所有|都|均"),
    nothing=Phrases(r"0|没有|沒有|无|本来|原本|为空"),
)

CHINESE = Language(code="zh", script=r"[\u4e00-\u9fff]", claims=_CLAIMS)
