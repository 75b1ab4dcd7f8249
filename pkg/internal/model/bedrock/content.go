package bedrock

import (
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"

	"evalgate/pkg/fault"
	"evalgate/pkg/internal/model"
)

var (
	formats = map[model.Kind][]string{
		model.Image: names(types.ImageFormat("").Values()),
		model.Audio: names(types.AudioFormat("").Values()),
		model.Video: names(types.VideoFormat("").Values()),
	}
	formatAliases = map[string]string{"wave": "wav", "3gp": "three_gp"}
)

func names[Format ~string](formats []Format) []string {
	var all []string
	for _, format := range formats {
		all = append(all, string(format))
	}
	return all
}

func contentOf(block model.Block) (types.ContentBlock, error) {
	file := block.File
	if file == nil {
		return &types.ContentBlockMemberText{Value: block.Text}, nil
	}
	format, ok := file.Format(formats[file.Kind], formatAliases)
	switch {
	case !ok:
		return nil, fault.New(fault.Invalid, "media %q is in a format that Bedrock does not take as %s", file.Name, file.Kind)
	case file.Kind == model.Image:
		source := &types.ImageSourceMemberBytes{Value: file.Content}
		return &types.ContentBlockMemberImage{Value: types.ImageBlock{Format: types.ImageFormat(format), Source: source}}, nil
	case file.Kind == model.Audio:
		source := &types.AudioSourceMemberBytes{Value: file.Content}
		return &types.ContentBlockMemberAudio{Value: types.AudioBlock{Format: types.AudioFormat(format), Source: source}}, nil
	}
	source := &types.VideoSourceMemberBytes{Value: file.Content}
	return &types.ContentBlockMemberVideo{Value: types.VideoBlock{Format: types.VideoFormat(format), Source: source}}, nil
}
