package mask

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"ccp/pkg/base/rawjson"
)

// Result applies a server's result rules to the JSON of a tools/call result, or
// of a JSON-RPC error object. The gate and 'ccp mcp call' both use it: marshal
// the SDK's result, pass it with policy's ResultRules, and unmarshal what comes back.
//
// Every string in it is masked. If it is then larger than maxBytes, which is 0
// for no limit, it keeps the content that fits and a note of the cut, and loses
// its structured content. What needs no change keeps its bytes.
func Result(result json.RawMessage, maxBytes int, kinds []string) json.RawMessage {
	v := rawjson.Value(result)
	if len(kinds) > 0 { // before the cut, or half a key could survive
		v = v.MapText(func(s string) string { return Text(s, kinds) })
	}
	if maxBytes > 0 && len(v) > maxBytes {
		v = bound(v, maxBytes)
	}
	return json.RawMessage(v)
}

func bound(v rawjson.Value, limit int) rawjson.Value {
	note := fmt.Sprintf("[ccp cut this result from %d bytes to the policy's limit of %d. The call ran; ask for less "+
		"to see the rest.]", len(v), limit)
	o := v.Object()
	if code := o.Get("code"); code != nil && o.Get("content") == nil {
		failure := func(text string) rawjson.Value {
			return rawjson.Obj("code", code, "message", rawjson.String(text+" "+note))
		}
		return failure(fit(o.Get("message").Text(), limit-len(failure(""))))
	}
	var failed, resultType rawjson.Value
	// Clients reject a success that lacks the structured content its tool promised.
	if o.Get("isError").Is('t') || o.Get("structuredContent") != nil {
		failed = rawjson.Value("true")
	}
	if o.Get("resultType") != nil {
		resultType = rawjson.String("complete")
	}
	result := func(blocks []rawjson.Value) rawjson.Value {
		return rawjson.Obj("content", rawjson.Array(append(slices.Clip(blocks), textContent(note))...), "isError",
			failed, "resultType", resultType)
	}
	blocks := o.Get("content").Items()
	if structured := o.Get("structuredContent"); len(blocks) == 0 && structured != nil {
		blocks = append(blocks, textContent(string(structured)))
	}
	var kept []rawjson.Value
	room := limit - len(result(nil))
	for _, block := range blocks {
		if len(block) < room {
			kept, room = append(kept, block), room-len(block)-1
		} else if text := fit(block.Get("text").Text(), room-len(textContent(""))-1); text != "" {
			kept = append(kept, textContent(text))
			break
		}
	}
	return result(kept)
}

// fit returns a start of text that takes at most room bytes inside a JSON string.
func fit(text string, room int) string {
	for keep := min(len(text), room); keep > 0; {
		start := strings.ToValidUTF8(text[:keep], "")
		size := len(rawjson.String(start)) - len(`""`)
		if size <= room {
			return start
		}
		keep = keep * room / size
	}
	return ""
}

func textContent(text string) rawjson.Value {
	return rawjson.Obj("type", "text", "text", rawjson.String(text))
}
